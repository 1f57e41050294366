package config

import (
	"cmp"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

// credentials combines those under a section's keys with those inside its URLs.
func (l *loader) credentials(s *parsedKeys, keys login, addresses []address) (string, model.Secret) {
	username, password := keys.Username, keys.Password
	for _, a := range addresses {
		username, password = cmp.Or(username, a.username), cmp.Or(password, a.password)
		if a.username != "" && a.username != username || a.password != "" && a.password != password {
			l.add(s.start, "a URL has a different username or password than the other settings; "+
				"use the same ones everywhere, or remove them from the URL")
		}
	}
	return username, password
}

// httpCredentials is credentials for a service that may take a bearer token instead.
func (l *loader) httpCredentials(s *parsedKeys, keys httpLogin, addresses []address) (string, model.Secret) {
	username, password := l.credentials(s, keys.login, addresses)
	switch {
	case keys.BearerToken != "" && username != "":
		l.add(s.at("bearer_token"), "give bearer_token or a username, not both")
	case password != "" && username == "" && !s.isGiven("username"):
		l.add(s.at("password"), "a password needs a username")
	}
	return username, password
}

func (l *loader) tls(s tlsSection) model.TLS {
	settings := model.TLS{CA: s.CA, Cert: s.Cert, Key: s.Key, ServerName: s.ServerName, InsecureSkipVerify: s.SkipVerify}
	if s.isGiven("cert_file") != s.isGiven("key_file") || s.hasValue("cert_file") && s.state("key_file") == omitted {
		l.add(s.start, "tls: a client certificate needs both cert_file and key_file")
	}
	if l.checkedTLS[settings] {
		return settings
	}
	l.checkedTLS[settings] = true
	if _, err := outbound.TLSConfig(model.TLS{CA: s.CA}); err != nil {
		l.add(s.at("ca_file"), "ca_file: %v", err)
	}
	if _, err := outbound.TLSConfig(model.TLS{Cert: s.Cert, Key: s.Key}); err != nil && s.Cert != "" && s.Key != "" {
		l.add(s.at("cert_file"), "%v", err)
	}
	return settings
}
