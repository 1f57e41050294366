package config

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/model"
)

func (l *loader) routing(main *mainFile, clusters []model.Cluster) model.Routing {
	r := model.Routing{
		Slack:        l.slackApp(main.Slack),
		Links:        model.Links{External: main.ExternalURL, Grafana: main.GrafanaURL, UI: map[string]string{}},
		HeartbeatURL: main.HeartbeatURL.whole(),
	}
	for _, c := range clusters {
		r.Links.UI[c.Name] = c.UIURL
	}
	r.Owners = l.owners(main)
	r.DefaultOwner = l.defaultOwner(main, r.Owners)
	if _, ok := r.Owner(r.DefaultOwner); !ok {
		r.Owners = append(r.Owners, l.owner(main, ownerSection{Name: r.DefaultOwner}))
		l.ownerNames = slices.Sorted(slices.Values(append(l.ownerNames, r.DefaultOwner)))
	}
	for _, s := range main.Owners {
		l.checkOwner(s.at("escalate_to"), s.EscalateTo)
	}
	taken := names{}
	for _, s := range main.Maintenance {
		l.claim(taken, "maintenance window", s.Name, s.at("name"))
		l.checkClusters(s.at("cluster"), s.Cluster, clusters)
		r.Maintenance = append(r.Maintenance, l.maintenance(s))
	}
	return r
}

// whole puts the credentials back, for a URL that is a secret as a whole.
func (a address) whole() model.Secret {
	if a.username != "" || a.password != "" {
		a.url.User = url.UserPassword(a.username, a.password.Reveal())
	}
	return model.Secret(a.text())
}

func (l *loader) slackApp(s slackSection) model.SlackApp {
	switch {
	case s.AppToken != "" && !s.has("token"):
		l.add(s.at("app_token"), "slack: app_token also needs token")
	case strings.HasPrefix(s.Token.Reveal(), "xapp-"):
		l.add(s.at("token"), "slack: token takes the bot token (xoxb-…); the one that starts with xapp- is app_token")
	case strings.Contains(s.Token.Reveal(), "://"):
		l.add(s.at("token"), "slack: token takes the bot token (xoxb-…); a webhook goes under an owner, as slack.webhook_url")
	}
	return model.SlackApp{Token: s.Token, AppToken: s.AppToken, APIURL: cmp.Or(s.APIURL, "https://slack.com/api") + "/"}
}

func (l *loader) owners(main *mainFile) (owners []model.Owner) {
	taken, tokens := names{}, map[model.Secret]position{main.APIToken: main.at("api_token")}
	for _, s := range main.Owners {
		l.claim(taken, "owner", s.Name, s.at("name"))
		if first, seen := tokens[s.APIToken]; seen && s.APIToken != "" {
			l.add(s.at("api_token"), "api_token is the same as the one at %s; each must differ, since it says who is calling", first)
		}
		tokens[s.APIToken] = s.at("api_token")
		owners, l.ownerNames = append(owners, l.owner(main, s)), append(l.ownerNames, s.Name)
	}
	slices.Sort(l.ownerNames)
	return owners
}

func (l *loader) owner(main *mainFile, s ownerSection) model.Owner {
	o := model.Owner{
		Name: s.Name, Receivers: l.receivers(main.Slack, s), APIToken: s.APIToken,
		Notify:      (main.Notify || !main.states("notify")) && (s.Notify || !s.states("notify")),
		RemindAfter: s.RemindAfter, EscalateTo: s.EscalateTo, EscalateAfter: s.EscalateAfter,
	}
	if !s.states("remind_after") {
		o.RemindAfter = 30 * time.Minute
	}
	switch {
	case s.EscalateTo != "" && s.EscalateTo == s.Name:
		l.add(s.at("escalate_to"), "owner %s escalates to itself", quote(s.Name))
	case s.EscalateAfter > 0 && !s.has("escalate_to"):
		l.add(s.at("escalate_after"), "escalate_after needs escalate_to")
	case s.EscalateTo != "" && !s.states("escalate_after"):
		o.EscalateAfter = time.Hour
	}
	return o
}

// defaultOwner will not choose among owners who can be told: a memory alarm
// must reach somebody who expects it.
func (l *loader) defaultOwner(main *mainFile, owners []model.Owner) string {
	named := cmp.Or(main.DefaultOwner, main.Defaults.Owner)
	told := slices.IndexFunc(owners, func(o model.Owner) bool { return len(o.Receivers) > 0 })
	switch {
	case main.Defaults.Owner != "" && main.Defaults.Owner != named:
		l.add(main.Defaults.at("owner"), "defaults.owner differs from default_owner; keep one of them")
	case named == defaultName && len(owners) == 0:
	case main.DefaultOwner != "":
		l.checkOwner(main.at("default_owner"), named)
	case named != "":
		l.checkOwner(main.Defaults.at("owner"), named)
	case len(owners) == 1:
		return owners[0].Name
	case told >= 0 && !main.has("default_owner") && !slices.Contains(l.ownerNames, defaultName):
		l.add(main.at("owners"), "say who is told about nodes, clusters and queues without a contract, as in default_owner: %s", owners[told].Name)
	}
	return cmp.Or(named, defaultName)
}

func (l *loader) checkOwner(at position, name string) {
	if _, known := slices.BinarySearch(l.ownerNames, name); !known && name != "" {
		l.unknown(at, "owner", name, l.ownerNames)
	}
}

func (l *loader) maintenance(s maintenanceSection) model.Maintenance {
	for _, owner := range s.Owners {
		l.checkOwner(s.at("owners"), owner)
	}
	// An empty choice would select everything, and so silence far more than was meant.
	for key, size := range map[string]int{
		"days": len(s.Days), "owners": len(s.Owners), "queues": len(s.Queues), "rules": len(s.Rules), "cluster": len(s.Cluster), "vhost": len(s.Vhost),
	} {
		if got := s.keys[key].outcome; size == 0 && (got == stated || got == waived && !l.withoutSecrets) {
			l.add(s.at(key), "%s is empty; leave it out to mean all", key)
		}
	}
	if s.Duration > 7*24*time.Hour {
		l.add(s.at("duration"), "duration: a weekly window lasts at most 7d")
	}
	days := slices.Concat(s.Days...)
	slices.Sort(days)
	return model.Maintenance{
		Name: s.Name, Days: slices.Compact(days), Start: s.Start, Duration: s.Duration, Zone: cmp.Or(s.Timezone, time.UTC),
		Selector: model.Selector{Cluster: s.Cluster, Vhost: s.Vhost, Queues: s.Queues, Owners: s.Owners, Rules: s.Rules},
	}
}
