package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

func (l *loader) apps(sections []appSection, c *Config, resolver contractResolver) (apps []model.App) {
	taken := map[string]definedNames{}
	for _, s := range sections {
		cluster, err := c.Cluster(s.Cluster)
		switch {
		case err != nil && s.Cluster != "":
			l.add(s.at("cluster"), "%v", err)
		case err != nil && !s.isGiven("cluster"):
			l.add(s.start, "apps: cluster is required where there are several")
		}
		if taken[cluster.Name] == nil {
			taken[cluster.Name] = definedNames{}
		}
		l.checkName(taken[cluster.Name], "app", s.Name, s.at("name"))
		l.checkReplicas(s)
		l.checkAppRules(&s.contractKeys)

		app := model.App{
			Name: s.Name, Cluster: cluster.Name, Vhost: s.Vhost, URLs: uniqueURLs(s.URLs), DNS: uniqueURLs(s.DNS),
			BearerToken: s.BearerToken, TLS: l.tls(s.TLS), Contract: resolver.resolve(&s.contractKeys),
			Interval: cmp.Or(s.Interval, cluster.Interval), Timeout: s.Timeout,
		}
		addresses := slices.Concat(s.URLs, s.DNS)
		if p := s.Prometheus; p != nil {
			addresses = append(addresses, p.URL)
			p.URL.url.RawQuery, p.URL.url.Fragment = "", ""
			base := strings.TrimSuffix(p.URL.base(), "/api/v1/query")
			app.Prometheus = &model.PrometheusQuery{URL: base, Labels: p.Labels}
		}
		app.Username, app.Password = l.httpCredentials(&s.parsedKeys, s.httpLogin, addresses)
		apps = append(apps, app)
	}
	return apps
}

func (l *loader) checkReplicas(s appSection) {
	name, direct := quote(s.Name), len(s.URLs)+len(s.DNS) > 0
	reported := s.state("urls") == invalid || s.state("dns") == invalid
	switch {
	case direct && s.Prometheus != nil:
		l.add(s.at("prometheus"), "app %s would be counted twice; give either prometheus, or urls and dns", name)
	case !direct && s.Prometheus == nil && !reported && !l.withoutSecrets:
		l.add(s.start, "app %s needs urls, dns or prometheus", name)
	}
}
