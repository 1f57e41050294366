package history

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/model"
)

// ActionResult is how an action ended.
type ActionResult string

// The results. An action stays Started if Thumper was killed during it.
const (
	Started ActionResult = "started"
	Done    ActionResult = "done"
	// Partial means that some of its messages could not be read or moved.
	Partial ActionResult = "partial"
	Stopped ActionResult = "stopped"
	Refused ActionResult = "refused"
	Failed  ActionResult = "failed"
)

// Action is one thing that a person has asked the server to do with dead letters. It has nothing from any message.
type Action struct {
	ID string    `json:"id"`
	At time.Time `json:"at"`
	By string    `json:"by"`
	// Owner is "" for the top-level token. Via is "api", "page" or "slack".
	Owner string `json:"owner,omitempty"`
	Via   string `json:"via"`
	// Verb is "inspect", "export", "replay" or "discard".
	Verb    string       `json:"verb"`
	DryRun  bool         `json:"dry_run,omitempty"`
	Cluster string       `json:"cluster"`
	Vhost   string       `json:"vhost"`
	Queue   string       `json:"queue"`
	Result  ActionResult `json:"result"`
	// Messages counts those that it read, or moved.
	Messages int `json:"messages"`
}

func (a *Action) key() string {
	return actionPrefix + a.At.UTC().Format(model.IDTimeFormat+".000") + "/" + url.PathEscape(a.ID)
}

// AddAction records an action, also in the timelines of those incidents. Any replica
// may call it. A second call for the same action replaces the first.
func (r *Recorder) AddAction(a Action, incidentIDs []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.pending.actions) == maxBatchNotifications {
		r.pending.dropped++
		return
	}
	r.pending.actions[a.key()], r.pending.urgent = a, true
	for _, id := range incidentIDs {
		r.addEvents([]IncidentEvent{{id, Event{At: a.At, Kind: Acted, Owner: a.Owner, By: a.By, Action: &a}}})
	}
	r.wakeIfUrgent()
}

// Actions returns the newest that match, up to the limit.
func (r *Recorder) Actions(ctx context.Context, limit int, match func(*Action) bool) ([]Action, error) {
	found := map[string]Action{}
	keys, failed := store.Prefix(actionPrefix), error(nil)
	keys.Descending = true
	r.mu.Lock()
	unsaved := []*batch{r.writing, r.pending}
	r.mu.Unlock()
	err := r.store.Scan(ctx, keys, func(key string, value []byte) bool {
		var a Action
		if failed = decode(key, value, &a); failed == nil && match(&a) {
			found[key] = a
		}
		return failed == nil && len(found) < limit
	})
	r.mu.Lock()
	for _, b := range slices.DeleteFunc(unsaved, func(b *batch) bool { return b == nil }) {
		for key, a := range b.actions {
			if match(&a) && (a.Result != Started || found[key].Result == "") {
				found[key] = a
			}
		}
	}
	r.mu.Unlock()
	all := slices.SortedFunc(maps.Values(found), func(a, b Action) int { return b.At.Compare(a.At) })
	return all[:min(len(all), limit)], cmp.Or(err, failed)
}
