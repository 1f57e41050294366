package model

import (
	"net/url"
	"strings"
)

// Links builds the addresses that alerts and pages point to. A method returns
// "" where its base is not configured.
type Links struct {
	// External is where people reach Thumper's page. No base ends in a slash.
	External string
	Grafana  string
	// UI is each cluster's management UI.
	UI map[string]string
}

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

// Doc is the manual's page about the rule.
func (r Rule) Doc() string {
	return "https://github.com/thumper/thumper/blob/main/docs/rules/" + r.String() + ".md"
}

// QueuePath is a queue's page, relative to the page's root. Names travel in
// the query, where no proxy rewrites a slash or a dot.
func QueuePath(cluster string, id QueueID) string {
	return "queue?" + url.Values{"cluster": {cluster}, "vhost": {id.Vhost}, "name": {id.Name}}.Encode()
}

// Page is the subject's place on Thumper's page.
func (l Links) Page(s Subject) string {
	switch {
	case l.External == "":
		return ""
	case s.Kind == QueueSubject:
		return l.External + "/" + QueuePath(s.Cluster, QueueID{s.Vhost, s.Name})
	case s.Kind == NodeSubject:
		return l.External + "/nodes"
	}
	return l.External + "/"
}

// Dashboard is the Grafana dashboard that best explains the finding.
func (l Links) Dashboard(f *Finding) string {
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
	case f.Rule == DeadLetters:
		uid = DeadLettersDashboard
	case ClientRules.Has(f.Rule):
		uid = ClientsDashboard
	case f.Subject.Kind == NodeSubject:
		uid = NodesDashboard
	case f.Rule == Blind || f.Rule == BadConfig:
		uid = SelfDashboard
	}
	return l.Grafana + "/d/" + uid + "?" + query.Encode()
}

// Management is the finding's queue or node in RabbitMQ's own UI.
func (l Links) Management(f *Finding) string {
	base := l.UI[f.Subject.Cluster]
	// The UI's router decodes each part as a query component.
	escape := func(part string) string { return strings.ReplaceAll(url.QueryEscape(part), "+", "%20") }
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
