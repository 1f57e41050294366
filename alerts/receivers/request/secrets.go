package request

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// minTokenLength distinguishes a token in a URL from a word such as "hook" or "v2".
const minTokenLength = 8

// publicHosts are the receivers whose host names are no secret. Other services can put a token there.
var publicHosts = []model.ReceiverKind{model.SlackChannel, model.SlackWebhook, model.Alertmanager, model.PagerDuty}

// redactor hides every form in which a server or a library might repeat a secret.
func redactor(r model.Receiver, others []model.Secret) *strings.Replacer {
	secrets := []string{r.RoutingKey.Reveal(), r.BearerToken.Reveal()}
	secrets = append(secrets, passwordForms(r.Username, r.Password.Reveal())...)
	for _, other := range others {
		secrets = append(secrets, other.Reveal())
	}
	for _, address := range r.URLs {
		secrets = append(secrets, address.Reveal())
		parsed, err := url.Parse(address.Reveal())
		if err != nil {
			continue
		}
		password, _ := parsed.User.Password()
		secrets = append(secrets, passwordForms(parsed.User.Username(), password)...)
		parts := parsed.Path + "/" + parsed.EscapedPath() + "/" + parsed.RawQuery
		if !slices.Contains(publicHosts, r.Kind) {
			parts += "/" + parsed.Hostname()
		}
		for part := range strings.FieldsFuncSeq(parts, func(r rune) bool { return strings.ContainsRune("/&=", r) }) {
			if len(part) >= minTokenLength {
				secrets = append(secrets, part)
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) }) // a secret can contain another
	var pairs []string
	for _, secret := range secrets {
		if secret != "" {
			pairs = append(pairs, secret, model.Secret(secret).String())
		}
	}
	return strings.NewReplacer(pairs...)
}

func passwordForms(username, password string) []string {
	if password == "" {
		return nil
	}
	return []string{password, base64.StdEncoding.EncodeToString([]byte(username + ":" + password))}
}
