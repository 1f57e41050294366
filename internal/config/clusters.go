package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

const (
	defaultName     = "default"
	guest           = "guest"
	defaultInterval = 5 * time.Second
	maxClusters     = 500
)

func (l *loader) clusters(main *mainFile) (clusters []model.Cluster) {
	names := names{}
	for _, s := range main.Clusters {
		if !s.has("name") && len(main.Clusters) > 1 {
			l.add(s.start, "clusters: name is required where there are several")
		}
		l.claim(names, "cluster", s.Name, s.at("name"))
		c := model.Cluster{
			Name: cmp.Or(s.Name, defaultName), URLs: texts(s.URLs), AMQP: texts(s.AMQP), TLS: l.trust(s.TLS), Vhosts: s.Vhosts,
			Interval: cmp.Or(s.Interval, main.Interval, defaultInterval), Timeout: cmp.Or(s.Timeout, time.Minute), UIURL: s.UIURL,
		}
		c.TopologyInterval = cmp.Or(s.TopologyInterval, main.TopologyInterval, min(12*min(c.Interval, time.Minute), time.Minute))
		if c.UIURL == "" && len(c.URLs) > 0 {
			c.UIURL = c.URLs[0]
		}
		if s.keys["urls"].outcome == waived && !l.withoutSecrets {
			l.add(s.at("urls"), "clusters: urls is empty")
		}
		c.Username, c.Password = l.credentials(&s.written, s.login, slices.Concat(s.URLs, s.AMQP))
		c.Username = cmp.Or(c.Username, guest)
		switch {
		case c.Password != "":
		case c.Username == guest: // as RabbitMQ's own tools do
			c.Password = guest
		default:
			l.note(s.at("password"), "cluster %s has no password for user %s", c.Name, c.Username)
		}
		clusters = append(clusters, c)
	}
	return clusters
}

func clusterNames(clusters []model.Cluster) (names []string) {
	for _, c := range clusters {
		names = append(names, c.Name)
	}
	return names
}

// checkClusters reports globs that match no cluster, so that what they select would never apply.
func (l *loader) checkClusters(at position, globs model.Globs, clusters []model.Cluster) {
	for _, glob := range globs {
		if names := clusterNames(clusters); !slices.ContainsFunc(names, glob.Match) {
			l.unknown(at, "cluster", string(glob), names)
		}
	}
}

// texts lists each address once.
func texts(addresses []address) (urls []string) {
	seen := map[string]bool{}
	for _, a := range addresses {
		if text := a.text(); !seen[text] {
			seen[text], urls = true, append(urls, text)
		}
	}
	return urls
}

// credentials joins those under a section's keys with those inside its URLs.
func (l *loader) credentials(w *written, keys login, addresses []address) (string, model.Secret) {
	username, password := keys.Username, keys.Password
	for _, a := range addresses {
		username, password = cmp.Or(username, a.username), cmp.Or(password, a.password)
		if a.username != "" && a.username != username || a.password != "" && a.password != password {
			l.add(w.start, "the credentials inside a URL differ from the others here; give one username and password for all")
		}
	}
	return username, password
}

// httpCredentials is credentials for a service that may take a bearer token instead.
func (l *loader) httpCredentials(w *written, keys httpLogin, addresses []address) (string, model.Secret) {
	username, password := l.credentials(w, keys.login, addresses)
	switch {
	case keys.BearerToken != "" && username != "":
		l.add(w.at("bearer_token"), "give bearer_token or a username, not both")
	case password != "" && username == "" && !w.has("username"):
		l.add(w.at("password"), "a password needs a username")
	}
	return username, password
}

func (l *loader) trust(s tlsSection) model.TLS {
	trust := model.TLS{CA: s.CA, Cert: s.Cert, Key: s.Key, ServerName: s.ServerName, InsecureSkipVerify: s.InsecureSkipVerify}
	if s.has("cert_file") != s.has("key_file") || s.states("cert_file") && s.keys["key_file"].outcome == waived {
		l.add(s.start, "tls: a client certificate needs both cert_file and key_file")
	}
	if l.trusted[trust] {
		return trust
	}
	l.trusted[trust] = true
	if _, err := outbound.TLSConfig(model.TLS{CA: s.CA}); err != nil {
		l.add(s.at("ca_file"), "ca_file: %v", err)
	}
	if _, err := outbound.TLSConfig(model.TLS{Cert: s.Cert, Key: s.Key}); err != nil && s.Cert != "" && s.Key != "" {
		l.add(s.at("cert_file"), "%v", err)
	}
	return trust
}

// names holds where each name of one sort was defined.
type names map[string]position

// claim reports a name that is taken, or that would not survive as a label.
func (l *loader) claim(taken names, sort, name string, at position) {
	switch first, seen := taken[name]; {
	case name == "":
	case seen:
		l.add(at, "%s %s is defined twice; the first is at %s", sort, quote(name), first)
	case display.Printable(name) != name || strings.TrimSpace(name) != name || len(name) > 200:
		l.add(at, "%s %s: a name has at most 200 printable characters, and no space at either end", sort, quote(name))
	default:
		taken[name] = at
	}
}
