package config

import (
	"path/filepath"
	"slices"

	"github.com/thumper/thumper/model"
)

// reservedParams are the form parameters that have keys of their own.
var reservedParams = []struct{ param, key string }{
	{"client_id", "client_id"}, {"client_secret", "client_secret"}, {"scope", "scopes"},
}

// tokenLogin returns the zero value for a cluster that logs in with a password.
func (l *loader) tokenLogin(name string, s clusterSection) (login model.TokenLogin) {
	key, file := "bearer_token", s.keys["bearer_token"].file
	switch {
	case s.isGiven("oauth2"):
		key, login.OAuth2 = "oauth2", l.oauth2(name, s.OAuth2)
		if s.hasValue("bearer_token") {
			l.add(s.at("bearer_token"), "give bearer_token or oauth2, not both")
		}
	case !s.hasValue(key):
		if s.state(key) == omitted && s.Username == "" {
			l.note(s.at(key), "cluster %s has no bearer token", name)
		}
		return login
	case !model.IsToken(s.BearerToken):
		l.add(s.at(key), "bearer_token: write only the token, without the word Bearer, spaces or special characters")
	case file != "" && !isPipe(file):
		// The content is left out, so that a new token does not restart the cluster's sources.
		login.BearerFile, _ = filepath.Abs(file) // the file has just been read
	default:
		login.Bearer = s.BearerToken
	}
	hasLogin := func(a address) bool { return a.username != "" || a.password != "" }
	if s.Username != "" || s.Password != "" {
		l.add(s.at(key), "give %s or a username and password, not both; the broker takes the user from the token", key)
	} else if slices.ContainsFunc(slices.Concat(s.URLs, s.AMQP), hasLogin) {
		l.add(s.at(key), "give %s or a username and password, not both; remove them from the cluster's URLs", key)
	}
	return login
}

func (l *loader) oauth2(cluster string, s oauth2Section) *model.OAuth2 {
	if s.TokenURL.username != "" || s.TokenURL.password != "" {
		l.add(s.at("token_url"), "token_url: remove the username and password, and set client_id and client_secret")
	}
	switch {
	case s.TLS.isGiven("cert_file") || s.keys == nil:
	case !s.isGiven("client_secret"):
		l.add(s.start, "oauth2: client_secret is required, unless tls has a client certificate")
	case s.state("client_secret") == omitted:
		l.note(s.at("client_secret"), "cluster %s has no client secret", cluster)
	}
	for _, key := range []string{"token_url", "client_id"} {
		if s.state(key) == omitted && !l.withoutSecrets {
			l.add(s.at(key), "oauth2: %s is empty", key)
		}
	}
	for _, reserved := range reservedParams {
		if _, given := s.Params[reserved.param]; given {
			l.add(s.at("params"), "params: remove %s, and use the key %s of oauth2", reserved.param, reserved.key)
		}
	}
	return &model.OAuth2{
		TokenURL: s.TokenURL.text(), ClientID: s.ClientID, ClientSecret: s.ClientSecret,
		Scopes: s.Scopes, Params: s.Params, TLS: l.tls(s.TLS),
	}
}
