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

// DeadLettersAdvice is the next step if the server can act on the dead letters. Slack replaces it if it has buttons.
const DeadLettersAdvice = "See why they failed, fix that, then send them back. With your owner's API token, " +
	"you can do both on Thumper's Dead letters page, or with thumper dlq and --server."

// NotOwned explains why an owner does not see some messages of a dead-letter queue.
func NotOwned(count int) string {
	return "Not shown: " + Plural(int64(count), "message") + " of other owners or of unknown origin. " +
		"The top-level token can act on all."
}
