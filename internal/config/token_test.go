package config

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/thumper/thumper/model"
)

func TestTokenLoginsThatMakeNoSense(t *testing.T) {
	const client = "token_url: https://idp/token, client_id: a, client_secret: s3cret"
	for keys, want := range map[string]string{
		"bearer_token: s3cret, username: a":                   "give bearer_token or a username and password, not both",
		"bearer_token: s3cret, amqp: 'amqp://a:s3cret@rmq'":   "remove them from the cluster's URLs",
		"bearer_token: Bearer s3cret":                         "without the word Bearer",
		"bearer_token: s3cret, oauth2: {" + client + "}":      "give bearer_token or oauth2, not both",
		"password: s3cret, oauth2: {" + client + "}":          "give oauth2 or a username and password, not both",
		"oauth2: {" + client + ", params: {scope: s3cret}}":   "remove scope, and use the key scopes",
		"oauth2: {" + client + ", params: s3cret}":            "such as audience: rabbitmq",
		"oauth2: {client_id: a, client_secret: s3cret}":       "token_url is required",
		"oauth2: {token_url: https://idp, client_id: a}":      "client_secret is required",
		"oauth2: {token_url: 'https://a:s3cret@idp'}":         "remove the username and password",
		"oauth2: {token_url: '${UNSET_URL:-}', client_id: a}": "token_url is empty",
		"oauth2: s3cret": "must hold keys with values",
	} {
		_, problems := tryLoad(t, "clusters: [{urls: http://rmq:15672, "+keys+"}]")
		if !strings.Contains(problems, want) || strings.Contains(problems, "s3cret") {
			t.Errorf("%s: got %q, want %q and no secret", keys, problems, want)
		}
	}
}

func TestBearerTokenFileIsKeptAsAPath(t *testing.T) {
	c := load(t, "clusters: [{urls: http://rmq:15672, bearer_token_file: token}]", "token", "abc\n")
	cluster := c.Clusters[0]
	checkEqual(t, cluster.Token, model.TokenLogin{BearerFile: filepath.Join(filepath.Dir(c.Path), "token")})
	checkEqual(t, cluster.Username+cluster.Password.Reveal(), "")
	checkEqual(t, cluster.Plugin, model.Plugin{})
}

func TestOAuth2FromVariables(t *testing.T) {
	for name, value := range map[string]string{
		"TOKEN_URL": "https://idp/token?p=1", "CLIENT_ID": "thumper", "SCOPES": "a, b", "PARAMS": "audience=x=y, resource=z",
		"CLIENT_SECRET_FILE": write(t, t.TempDir(), "secret", "s3cret\n"), "TLS_SERVER_NAME": "login",
	} {
		t.Setenv("THUMPER_CLUSTER_OAUTH2_"+name, value)
	}
	t.Setenv("RABBITMQ_PASSWORD", "for another program")
	c, err := FromURL("http://rmq:15672")
	if err != nil {
		t.Fatal(err)
	}
	checkEqual(t, c.Clusters[0].Password, "")
	checkEqual(t, c.Clusters[0].Token.OAuth2, &model.OAuth2{
		TokenURL: "https://idp/token?p=1", ClientID: "thumper", ClientSecret: "s3cret", Scopes: []string{"a", "b"},
		Params: map[string]string{"audience": "x=y", "resource": "z"}, TLS: model.TLS{ServerName: "login"},
	})
}
