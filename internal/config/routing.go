package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/model"
)

func (l *loader) routing(main *mainFile, clusters []model.Cluster) model.Routing {
	r := model.Routing{
		Slack:        l.slackApp(main.Slack),
		Links:        model.Links{External: main.ExternalURL, Grafana: main.GrafanaURL, UI: map[string]string{}},
		HeartbeatURL: main.HeartbeatURL.withCredentials(),
	}
	for _, c := range clusters {
		r.Links.UI[c.Name] = c.UIURL
	}
	r.Owners = l.owners(main)
	hasChannel := len(main.Owners) > 0 && len(main.Owners[0].Slack) > 0 && main.Owners[0].Slack[0].isGiven("channel")
	if l.path == "" && main.Slack.hasValue("token") && !hasChannel {
		l.note(main.Slack.at("token"), "no alert is sent with this token, because THUMPER_SLACK_CHANNEL is not set")
	}
	r.DefaultOwner = l.defaultOwner(main, r.Owners)
	if _, ok := r.Owner(r.DefaultOwner); !ok {
		r.Owners = append(r.Owners, l.owner(main, withDefaults(ownerSection{Name: r.DefaultOwner})))
		l.ownerNames = slices.Sorted(slices.Values(append(l.ownerNames, r.DefaultOwner)))
	}
	for _, s := range main.Owners {
		l.checkOwner(s.at("escalate_to"), s.EscalateTo)
	}
	taken := definedNames{}
	for _, s := range main.Maintenance {
		l.checkName(taken, "maintenance window", s.Name, s.at("name"))
		l.checkClusters(s.at("cluster"), s.Cluster, clusters)
		r.Maintenance = append(r.Maintenance, l.maintenance(s))
	}
	return r
}

func (l *loader) slackApp(s slackSection) model.SlackApp {
	const needsBotToken = "slack: token takes the bot token (xoxb-…); "
	switch {
	case s.AppToken != "" && !s.isGiven("token"):
		l.add(s.at("app_token"), "slack: app_token also needs token")
	case strings.HasPrefix(s.Token.Reveal(), "xapp-"):
		l.add(s.at("token"), needsBotToken+"the one that starts with xapp- is app_token")
	case strings.Contains(s.Token.Reveal(), "://"):
		l.add(s.at("token"), needsBotToken+"a webhook goes under an owner, as slack.webhook_url")
	}
	return model.SlackApp{Token: s.Token, AppToken: s.AppToken, APIURL: s.APIURL + "/"}
}

func (l *loader) owners(main *mainFile) (owners []model.Owner) {
	taken, tokens := definedNames{}, map[model.Secret]position{main.APIToken: main.at("api_token")}
	for _, s := range main.Owners {
		l.checkName(taken, "owner", s.Name, s.at("name"))
		if first, seen := tokens[s.APIToken]; seen && s.APIToken != "" {
			l.add(s.at("api_token"), "api_token is the same as the one at %s; each must differ to identify the caller", first)
		}
		tokens[s.APIToken] = s.at("api_token")
		owners = append(owners, l.owner(main, s))
		l.ownerNames = append(l.ownerNames, s.Name)
	}
	slices.Sort(l.ownerNames)
	return owners
}

func (l *loader) owner(main *mainFile, s ownerSection) model.Owner {
	o := model.Owner{
		Name: s.Name, Receivers: l.receivers(main.Slack, s), APIToken: s.APIToken,
		Notify: main.Notify && s.Notify, RemindAfter: s.RemindAfter, EscalateTo: s.EscalateTo,
		Report: l.schedule(main.Report, s.Report), Operators: s.Operators, ShowErrors: s.ShowErrors,
	}
	switch {
	case s.EscalateTo != "" && s.EscalateTo == s.Name:
		l.add(s.at("escalate_to"), "owner %s escalates to itself", quote(s.Name))
	case s.hasValue("escalate_after") && s.EscalateAfter > 0 && !s.isGiven("escalate_to"):
		l.add(s.at("escalate_after"), "escalate_after needs escalate_to")
	case s.EscalateTo != "" || s.hasValue("escalate_after"):
		o.EscalateAfter = s.EscalateAfter
	}
	return o
}

// defaultOwner does not choose among owners that have receivers, because
// a memory alarm must reach somebody who expects it.
func (l *loader) defaultOwner(main *mainFile, owners []model.Owner) string {
	named := cmp.Or(main.DefaultOwner, main.Defaults.Owner)
	withReceiver := slices.IndexFunc(owners, func(o model.Owner) bool { return len(o.Receivers) > 0 })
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
	case withReceiver >= 0 && !main.isGiven("default_owner") && !slices.Contains(l.ownerNames, defaultName):
		l.add(main.at("owners"), "say who is notified about nodes, clusters and queues without a contract, "+
			"as in default_owner: %s", owners[withReceiver].Name)
	}
	return cmp.Or(named, defaultName)
}

func (l *loader) checkOwner(at position, name string) {
	if _, known := slices.BinarySearch(l.ownerNames, name); !known && name != "" {
		l.unknown(at, "owner", name, l.ownerNames)
	}
}

const maxMaintenanceDuration = 7 * 24 * time.Hour

func (l *loader) maintenance(s maintenanceSection) model.Maintenance {
	for _, owner := range s.Owners {
		l.checkOwner(s.at("owners"), owner)
	}
	// An empty list would select everything, and so silence far more than was meant.
	for key, size := range map[string]int{
		"days": len(s.Days), "owners": len(s.Owners), "queues": len(s.Queues), "rules": len(s.Rules),
		"cluster": len(s.Cluster), "vhost": len(s.Vhost),
	} {
		if size == 0 && (s.hasValue(key) || s.state(key) == omitted && !l.withoutSecrets) {
			l.add(s.at(key), "%s is empty; leave it out to mean all", key)
		}
	}
	if s.Duration > maxMaintenanceDuration {
		l.add(s.at("duration"), "duration: a weekly window lasts at most 7d")
	}
	days := slices.Concat(s.Days...)
	slices.Sort(days)
	return model.Maintenance{
		Name: s.Name, Days: slices.Compact(days), Start: s.Start, Duration: s.Duration, Zone: s.Timezone,
		Selector: model.Selector{Cluster: s.Cluster, Vhost: s.Vhost, Queues: s.Queues, Owners: s.Owners, Rules: s.Rules},
	}
}
