package display

import (
	"net/url"

	"github.com/thumper/thumper/model"
)

// DeadLettersPath is the path and query of the page that shows one dead-letter queue.
func DeadLettersPath(cluster string, id model.QueueID) string {
	return "/dead-letters?cluster=" + url.QueryEscape(cluster) + "&vhost=" + url.QueryEscape(id.Vhost) +
		"&name=" + url.QueryEscape(id.Name)
}

// DeadLettersURL is the page of the finding's dead-letter queue.
// It is "" if the server cannot act on that queue, or has no external URL.
func DeadLettersURL(l model.Links, f *model.Finding) string {
	if l.External == "" || !f.Actions {
		return ""
	}
	return l.External + DeadLettersPath(f.Subject.Cluster, f.QueueID())
}
