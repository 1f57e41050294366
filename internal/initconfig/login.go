package initconfig

import (
	"os"
	"path/filepath"
	"strings"
)

// SecretVariable names the variable from which the draft reads its secret. It is "" if the draft needs none.
func (d *Draft) SecretVariable() string {
	switch login := d.Cluster.Token; {
	case !d.Cluster.UsesToken():
		return "RABBITMQ_PASSWORD"
	case login.Bearer != "":
		return "RABBITMQ_TOKEN"
	case login.OAuth2 != nil && login.OAuth2.ClientSecret != "":
		return "RABBITMQ_CLIENT_SECRET"
	}
	return ""
}

// NextStep tells the user what to do with the draft.
func (d *Draft) NextStep() string {
	if variable := d.SecretVariable(); variable != "" {
		return "Next: set " + variable + ", and run thumper check --config FILE"
	}
	return "Next: run thumper check --config FILE"
}

// EndpointTLS returns the keys of oauth2.tls. It reads their variables, because a loaded config has no paths.
func (*Draft) EndpointTLS() (keys map[string]string, err error) {
	keys = map[string]string{}
	for _, key := range []string{"ca_file", "cert_file", "key_file", "server_name", "insecure_skip_verify"} {
		value := os.Getenv("THUMPER_CLUSTER_OAUTH2_TLS_" + strings.ToUpper(key))
		if value == "" {
			continue
		}
		if strings.HasSuffix(key, "_file") {
			if value, err = filepath.Abs(value); err != nil {
				return nil, err
			}
		}
		keys[key] = value
	}
	return keys, nil
}
