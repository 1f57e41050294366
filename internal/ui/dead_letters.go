package ui

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/historydoc"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/internal/dlq/jobs"
	"github.com/thumper/thumper/model"
)

// A list of actions has its own limit for those that change nothing, so that they do not push out the others.
const (
	maxChangesShown  = 10
	maxReadingsShown = 4
	maxDLQLinks      = 5
)

func deadLettersPath(cluster string, id model.QueueID) string {
	return strings.TrimPrefix(display.DeadLettersPath(cluster, id), "/")
}

// loadDeadLetters never reads the queue. Only the page's script does, when the viewer asks.
func (p *page) loadDeadLetters() (err error) {
	p.Title = "Dead letters in " + p.Filter.Name
	if p.Queue, err = p.QueueDetail(p.Filter); err != nil {
		return err
	}
	if row := p.Queue.Row; p.Queue.Deleted || !dlq.HoldsDeadLetters(row.Profile) {
		message := fmt.Sprintf("queue %q is not a dead-letter queue, or has been deleted", p.Filter.Name)
		return &wire.Error{Status: http.StatusNotFound, Message: message}
	}
	return nil
}

type deadLettersPage struct {
	Owners []string
	// HasTools means that the server has a login to read the queue with.
	HasTools, MayAct bool
	// MayRestore means that the viewer may put discarded messages back into the queue.
	MayRestore bool
	Actions    actionList
}

// DeadLettersPage is what the page of a DLQ's failures shows besides Queue.
func (p *page) DeadLettersPage() deadLettersPage {
	q := p.Queue
	d := deadLettersPage{Owners: dlq.Owners(q.Row.Report.Inventory, q.Row.Profile)}
	d.HasTools = len(p.ActionOwners(q.Cluster, q.Row.Profile.ID)) > 0
	d.MayAct = d.HasTools && p.mayActForAny(d.Owners)
	d.MayRestore = d.MayAct && p.Caller.MayActFor(q.Row.Profile.Contract.Owner)
	d.Actions = p.recentActions(&api.Filter{Cluster: q.Cluster, Vhost: q.Vhost, Name: q.Name}, d.MayAct)
	return d
}

type dlqLink struct{ Name, Path string }

// DLQLinks lead to the failures in a queue, or for a work queue, to those in its DLQs.
func (p *page) DLQLinks(cluster string, id model.QueueID) (links []dlqLink) {
	inventory := model.InventoryOf(p.Reports, cluster)
	if inventory == nil {
		return nil
	}
	holdsDeadLetters := func(id model.QueueID) bool {
		profile := inventory.Profile(id)
		return profile != nil && dlq.HoldsDeadLetters(profile)
	}
	ids := []model.QueueID{id}
	if profile := inventory.Profile(id); profile != nil && !holdsDeadLetters(id) {
		ids = profile.DeadLetterQueues
	}
	for _, id := range ids {
		if holdsDeadLetters(id) && len(links) < maxDLQLinks {
			links = append(links, dlqLink{id.Name, deadLettersPath(cluster, id)})
		}
	}
	return links
}

// DLQLinks is empty unless the finding is about dead letters.
func (e entry) DLQLinks() []dlqLink {
	if e.Rule != model.DeadLetters {
		return nil
	}
	return e.Page.DLQLinks(e.Subject.Cluster, e.QueueID())
}

// DLQLinks are those of the card's open findings.
func (c card) DLQLinks() (links []dlqLink) {
	for _, e := range c.Entries {
		for _, link := range e.DLQLinks() {
			if e.Ended.IsZero() && !slices.Contains(links, link) {
				links = append(links, link)
			}
		}
	}
	return links
}

type actionList struct {
	Entries []actionEntry
	Error   error
}

type actionEntry struct {
	history.Action
	Line historydoc.Line
	// Path is set if the list is about several queues.
	Path string
	// MayUndo means that the viewer may get the copy that a discard has saved.
	MayUndo bool
}

// HistoryActions lists the recent actions on all queues. It is empty under a filter that only incidents have.
func (p *page) HistoryActions() actionList {
	for key := range p.Query {
		if key != "owner" && key != "cluster" {
			return actionList{}
		}
	}
	list := p.recentActions(&api.Filter{Owner: p.Filter.Owner, Cluster: p.Filter.Cluster}, false)
	for i, e := range list.Entries {
		list.Entries[i].Path = deadLettersPath(e.Cluster, model.QueueID{Vhost: e.Vhost, Name: e.Queue})
	}
	return list
}

func (p *page) recentActions(f *api.Filter, mayAct bool) actionList {
	all, err := p.Actions(f)
	list, room := actionList{Error: err}, map[bool]int{true: maxChangesShown, false: maxReadingsShown}
	for _, a := range all {
		verb := jobs.Verb(a.Verb)
		changes := !a.DryRun && (verb == jobs.Replay || verb == jobs.Discard)
		if room[changes] > 0 {
			room[changes]--
			// After a kill, the count is not known.
			mayHaveSaved := changes && verb == jobs.Discard && (a.Messages > 0 || a.Result == history.Started)
			mayUndo := mayAct && mayHaveSaved && p.Caller.MayActFor(a.Owner)
			list.Entries = append(list.Entries, actionEntry{Action: a, Line: historydoc.ActionLine(&a), MayUndo: mayUndo})
		}
	}
	return list
}
