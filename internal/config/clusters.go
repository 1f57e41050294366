package config

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	// defaultName is for the only cluster, and for the owner of what no other owns.
	defaultName = "default"
	guest       = "guest"
	maxClusters = 500
	// By default the topology is read at every twelfth sweep, and at least once a minute.
	sweepsPerTopologyRead      = 12
	maxDefaultTopologyInterval = time.Minute
	maxNameLength              = 200
)

func (l *loader) clusters(main *mainFile) (clusters []model.Cluster) {
	if len(main.Clusters) == 0 {
		if (!main.isGiven("clusters") || main.hasValue("clusters")) && !l.withoutSecrets {
			l.add(main.at("clusters"), "no cluster to watch; add clusters: [{urls: http://localhost:15672}]")
		}
		main.Clusters = []clusterSection{withDefaults(clusterSection{})}
	}
	taken := definedNames{}
	for _, s := range main.Clusters {
		if !s.isGiven("name") && len(main.Clusters) > 1 {
			l.add(s.start, "clusters: name is required where there are several")
		}
		l.checkName(taken, "cluster", s.Name, s.at("name"))
		c := model.Cluster{
			Name: cmp.Or(s.Name, defaultName), URLs: uniqueURLs(s.URLs), AMQP: uniqueURLs(s.AMQP), TLS: l.tls(s.TLS),
			Vhosts: s.Vhosts, Interval: cmp.Or(s.Interval, main.Interval), Timeout: s.Timeout, UIURL: s.UIURL,
		}
		byDefault := sweepsPerTopologyRead * min(c.Interval, maxDefaultTopologyInterval/sweepsPerTopologyRead)
		c.TopologyInterval = cmp.Or(s.TopologyInterval, main.TopologyInterval, byDefault)
		if c.UIURL == "" && len(c.URLs) > 0 {
			c.UIURL = c.URLs[0]
		}
		if s.state("urls") == omitted && !l.withoutSecrets {
			l.add(s.at("urls"), "clusters: urls is empty")
		}
		c.Token = l.tokenLogin(c.Name, s)
		if !c.UsesToken() {
			c.Username, c.Password = l.clusterCredentials(c.Name, s)
		}
		c.Plugin, c.Tools = l.plugin(s, c.TLS), l.tools(s, main.ExternalURL)
		clusters = append(clusters, c)
	}
	return clusters
}

func (l *loader) tools(cluster clusterSection, externalURL string) model.Tools {
	switch s := cluster.Tools; {
	case !s.isGiven("username") && !s.isGiven("password"):
		return model.Tools{}
	case !s.isGiven("username") || !s.isGiven("password"):
		l.add(cluster.at("tools"), "tools needs a username and a password")
	case !cluster.isGiven("amqp"):
		l.add(cluster.at("tools"), "tools needs the cluster's amqp address")
	}
	return model.Tools{Username: cluster.Tools.Username, Password: cluster.Tools.Password, Server: externalURL}
}

// plugin trusts the cluster's CA by default, but gets none of its credentials.
func (l *loader) plugin(s clusterSection, clusterTLS model.TLS) model.Plugin {
	if slices.Contains(s.MetricsURLs, address{}) {
		if len(s.MetricsURLs) > 1 {
			l.add(s.at("metrics_urls"), "metrics_urls: write off or a list of addresses, not both")
		}
		return model.Plugin{Off: true}
	}
	keys := cmp.Or(s.MetricsLogin, &pluginLogin{parsedKeys: s.parsedKeys})
	p := model.Plugin{URLs: uniqueURLs(s.MetricsURLs), BearerToken: keys.BearerToken, TLS: l.tls(keys.TLS)}
	p.Username, p.Password = l.httpCredentials(&keys.parsedKeys, keys.httpLogin, s.MetricsURLs)
	if len(p.URLs) == 0 && (p.Username != "" || p.BearerToken != "" || p.TLS.Cert != "") {
		l.add(s.at("metrics_login"), "metrics_login: credentials are sent only to metrics_urls, so list the addresses")
	}
	if p.TLS == (model.TLS{}) {
		p.TLS = model.TLS{CA: clusterTLS.CA}
	}
	return p
}

func (l *loader) clusterCredentials(name string, s clusterSection) (string, model.Secret) {
	addresses := slices.Concat(s.URLs, s.AMQP)
	if l.urlFlag != "" && len(s.URLs) > 0 { // the credentials in --url win over those in any variable
		flag := s.URLs[0]
		s.Username, s.Password = cmp.Or(flag.username, s.Username), cmp.Or(flag.password, s.Password)
		for i, a := range addresses {
			addresses[i].username = cmp.Or(flag.username, a.username)
			addresses[i].password = cmp.Or(flag.password, a.password)
		}
	}
	username, password := l.credentials(&s.parsedKeys, s.login, addresses)
	withoutFile := l.path == "" && len(s.URLs) > 0
	if withoutFile {
		username = cmp.Or(username, os.Getenv("RABBITMQ_USERNAME"))
		password = cmp.Or(password, model.Secret(os.Getenv("RABBITMQ_PASSWORD")))
	}
	username = cmp.Or(username, guest)
	switch {
	case password != "" || s.state("password") == invalid:
	case username == guest: // RabbitMQ's own tools do the same
		password = guest
	case withoutFile && !l.withoutSecrets:
		l.add(s.at("urls"), "the user has no password; write http://user:password@host:15672, or set RABBITMQ_PASSWORD")
	default:
		l.note(s.at("password"), "cluster %s has no password for user %s", name, username)
	}
	return username, password
}

func clusterNames(clusters []model.Cluster) (names []string) {
	for _, c := range clusters {
		names = append(names, c.Name)
	}
	return names
}

// checkClusters reports globs that match no cluster, because what they select would never apply.
func (l *loader) checkClusters(at position, globs model.Globs, clusters []model.Cluster) {
	names := clusterNames(clusters)
	for _, glob := range globs {
		if !slices.ContainsFunc(names, glob.Match) {
			l.unknown(at, "cluster", string(glob), names)
		}
	}
}

// definedNames holds where each name of one type was defined.
type definedNames map[string]position

// checkName adds a name to taken, or reports that it is already there or cannot be used as a label.
func (l *loader) checkName(taken definedNames, what, name string, at position) {
	first, seen := taken[name]
	switch {
	case name == "":
	case seen:
		l.add(at, "%s %s is defined twice; the first is at %s", what, quote(name), first)
	case display.Printable(name) != name || strings.TrimSpace(name) != name || len(name) > maxNameLength:
		l.add(at, "%s %s: a name has at most %d printable characters, and no space at either end",
			what, quote(name), maxNameLength)
	default:
		taken[name] = at
	}
}
