package display

import (
	"net/url"
	"strings"

	"github.com/thumper/thumper/model"
)

// Dashboard UIDs.
const (
	OverviewDashboard    = "thumper-overview"
	OwnerDashboard       = "thumper-owner"
	QueueDashboard       = "thumper-queue"
	DeadLettersDashboard = "thumper-dead-letters"
	ClientsDashboard     = "thumper-clients"
	NodesDashboard       = "thumper-nodes"
	SelfDashboard        = "thumper-self"
)

// RulePath is the rule's page in the manual, relative to the root of Thumper's page.
func RulePath(r model.Rule) string { return "docs/rules/" + r.String() }

// RuleURL is the rule's page in the manual. It is "" without an external_url.
func RuleURL(l model.Links, r model.Rule) string {
	if l.External == "" {
		return ""
	}
	return l.External + "/" + RulePath(r)
}

// RuleCommand prints the rule's page in a terminal.
func RuleCommand(r model.Rule) string { return "thumper docs " + r.String() }

// DashboardURL is the Grafana dashboard that best explains the finding. It is "" if Grafana is not configured.
func DashboardURL(l model.Links, f *model.Finding) string {
	if l.Grafana == "" {
		return ""
	}
	uid, query := OverviewDashboard, url.Values{"var-cluster": {f.Subject.Cluster}}
	if f.Queue != "" {
		uid = QueueDashboard
		query.Set("var-vhost", f.Vhost)
		query.Set("var-queue", f.Queue)
	}
	switch {
	case f.Rule == model.DeadLetters:
		uid = DeadLettersDashboard
	case model.ClientRules.Has(f.Rule):
		uid = ClientsDashboard
	case f.Subject.Kind == model.NodeSubject:
		uid = NodesDashboard
	case f.Rule == model.Blind || f.Rule == model.BadConfig:
		uid = SelfDashboard
	}
	return l.Grafana + "/d/" + uid + "?" + query.Encode()
}

// ManagementURL is the finding's queue or node in RabbitMQ's management UI. It is "" if that is not configured.
func ManagementURL(l model.Links, f *model.Finding) string {
	base := l.UI[f.Subject.Cluster]
	switch {
	case base == "":
		return ""
	case f.Queue != "":
		return base + "/#/queues/" + escape(f.Vhost) + "/" + escape(f.Queue)
	case f.Node != "":
		return base + "/#/nodes/" + escape(f.Node)
	}
	return base + "/"
}

// ConnectionURL is the finding's connection in the management UI. It is "" if there is no connection or no UI.
func ConnectionURL(l model.Links, f *model.Finding) string {
	base := l.UI[f.Subject.Cluster]
	if base == "" || f.Connection == "" {
		return ""
	}
	return base + "/#/connections/" + escape(f.Connection)
}

// escape writes one part of a path for the management UI, whose router decodes it as a query component.
func escape(part string) string { return strings.ReplaceAll(url.QueryEscape(part), "+", "%20") }
