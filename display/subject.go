package display

import (
	"net/url"
	"strings"
	"unicode"

	"github.com/thumper/thumper/model"
)

// SubjectName is the subject's short name: "orders", "node rabbit@a" or "cluster main".
func SubjectName(s model.Subject) string {
	switch s.Kind {
	case model.QueueSubject:
		return s.Name
	case model.ClusterSubject:
		return "cluster " + s.Cluster
	}
	return strings.TrimSpace(string(s.Kind) + " " + s.Name)
}

// SubjectTitle is the subject's name and place: "orders in vhost shop on main". It omits the default vhost.
func SubjectTitle(s model.Subject, withCluster bool) string {
	title := SubjectName(s)
	if s.Vhost != "" && s.Vhost != "/" {
		title += " in vhost " + s.Vhost
	}
	if withCluster && s.Cluster != "" && s.Kind != model.ClusterSubject {
		title += " on " + s.Cluster
	}
	return title
}

// SubjectPath is the page that shows the subject best, relative to the root of Thumper's page.
func SubjectPath(s model.Subject) string {
	switch s.Kind {
	case model.QueueSubject:
		return QueuePath(s.Cluster, model.QueueID{Vhost: s.Vhost, Name: s.Name})
	case model.NodeSubject:
		return "nodes"
	}
	return "sources"
}

// QueuePath is a queue's page, relative to the root of Thumper's page.
// The names are in the query string, where no proxy rewrites a slash or a dot.
func QueuePath(cluster string, id model.QueueID) string {
	return "queue?" + url.Values{"cluster": {cluster}, "vhost": {id.Vhost}, "name": {id.Name}}.Encode()
}

// PageURL is the link from an alert to Thumper's page. It is "" if no external URL is configured.
// Only queues and nodes have pages that show their incidents, so other subjects link to the overview.
func PageURL(l model.Links, s model.Subject) string {
	switch {
	case l.External == "":
		return ""
	case s.Kind == model.QueueSubject || s.Kind == model.NodeSubject:
		return l.External + "/" + SubjectPath(s)
	}
	return l.External + "/"
}

// IncidentPath is an incident's permanent page, relative to the root of Thumper's page.
func IncidentPath(id string) string { return "incident?id=" + url.QueryEscape(id) }

// IncidentURL is the link from an alert to an incident's permanent page. It is "" without an external URL or an ID.
func IncidentURL(l model.Links, id string) string {
	if l.External == "" || id == "" {
		return ""
	}
	return l.External + "/" + IncidentPath(id)
}

// HistoryPath searches the history for the subject's name. It keeps to the few plain words that a search takes.
func HistoryPath(s model.Subject) string {
	const maxWords = 8
	words := strings.FieldsFunc(s.Name, func(r rune) bool {
		return r == '*' || r == '\\' || unicode.IsSpace(r) || unprintable(r)
	})
	search := strings.Join(words[:min(len(words), maxWords)], " ")
	return "history?" + url.Values{"cluster": {s.Cluster}, "q": {search}}.Encode()
}
