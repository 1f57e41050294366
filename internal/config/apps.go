package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/model"
)

func (l *loader) apps(sections []appSection, c *Config, book *termBook) (apps []model.App) {
	taken := map[string]names{}
	for _, s := range sections {
		cluster, err := c.Cluster(s.Cluster)
		switch {
		case err != nil && s.Cluster != "":
			l.add(s.at("cluster"), "%v", err)
		case err != nil && !s.has("cluster"):
			l.add(s.start, "apps: cluster is required where there are several")
		}
		if taken[cluster.Name] == nil {
			taken[cluster.Name] = names{}
		}
		l.claim(taken[cluster.Name], "app", s.Name, s.at("name"))
		l.checkReplicas(s)

		app := model.App{
			Name: s.Name, Cluster: cluster.Name, Vhost: s.Vhost, URLs: texts(s.URLs), DNS: texts(s.DNS),
			BearerToken: s.BearerToken, TLS: l.trust(s.TLS), Contract: book.resolve(&s.terms),
			Interval: cmp.Or(s.Interval, cluster.Interval), Timeout: cmp.Or(s.Timeout, 10*time.Second),
		}
		addresses := slices.Concat(s.URLs, s.DNS)
		if p := s.Prometheus; p != nil {
			addresses = append(addresses, p.URL)
			p.URL.url.RawQuery, p.URL.url.Fragment = "", ""
			app.Prometheus = &model.PrometheusQuery{URL: strings.TrimSuffix(p.URL.base(), "/api/v1/query"), Labels: p.Labels}
		}
		app.Username, app.Password = l.httpCredentials(&s.written, s.httpLogin, addresses)
		apps = append(apps, app)
	}
	return apps
}

func (l *loader) checkReplicas(s appSection) {
	direct := len(s.URLs)+len(s.DNS) > 0
	reported := s.keys["urls"].outcome == refused || s.keys["dns"].outcome == refused
	switch {
	case direct && s.Prometheus != nil:
		l.add(s.at("prometheus"), "app %s would be counted twice; give prometheus, or urls and dns, not both", quote(s.Name))
	case !direct && s.Prometheus == nil && !reported && !l.withoutSecrets:
		l.add(s.start, "app %s needs urls, dns or prometheus", quote(s.Name))
	}
}
