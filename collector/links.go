package collector

import (
	"cmp"
	"context"
	"slices"
	"strings"

	prob "github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
)

type shovelEntry struct {
	Name string `json:"name"`
	// Vhost is missing for a static shovel.
	Vhost          field[string] `json:"vhost"`
	State          field[string] `json:"state"`
	Reason         field[string] `json:"reason"`
	SourceURI      field[string] `json:"src_uri"`
	SourceQueue    field[string] `json:"src_queue"`
	DestinationURI field[string] `json:"dest_uri"`
	TargetQueue    field[string] `json:"dest_queue"`
}

type federationEntry struct {
	Upstream string        `json:"upstream"`
	Vhost    field[string] `json:"vhost"`
	Status   field[string] `json:"status"`
	Error    field[string] `json:"error"`
	Exchange field[string] `json:"exchange"`
	Queue    field[string] `json:"queue"`
}

// links reads shovels and federation links. before are the last that were read.
func (a *api) links(ctx context.Context, before []model.Link) ([]model.Link, error) {
	shovels, err := getList(ctx, a, request{path: "shovels", optional: true}, shovelEntry.link)
	if err != nil && !absent(err) {
		return nil, err
	}
	federation, err := getList(ctx, a, request{path: "federation-links", optional: true}, federationEntry.link)
	if err != nil && !absent(err) {
		return nil, err
	}
	links := slices.DeleteFunc(append(shovels, federation...), func(l model.Link) bool { return l.Vhost != "" && !a.watches(l.Vhost) })
	// A link that has moved is listed by both nodes for a while. The one that runs counts.
	slices.SortStableFunc(links, func(a, b model.Link) int {
		if order := compareLinks(a, b); order != 0 || a.Running.Value == b.Running.Value {
			return order
		}
		if a.Running.Value {
			return -1
		}
		return 1
	})
	links = slices.CompactFunc(links, func(a, b model.Link) bool { return compareLinks(a, b) == 0 })
	// A shovel names its queue only while it runs, and its owner matters most when it does not.
	for i, link := range links {
		if j, found := slices.BinarySearchFunc(before, link, compareLinks); found && link.Queue == "" && !link.Running.Value {
			links[i].Queue = before[j].Queue
		}
	}
	return links, nil
}

func compareLinks(a, b model.Link) int {
	return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Vhost, b.Vhost), strings.Compare(a.Name, b.Name))
}

func (e shovelEntry) link() (model.Link, error) {
	if e.Name == "" {
		return model.Link{}, lacks("a shovel", "name")
	}
	link := newLink("shovel", e.Vhost.value, e.Name, e.State.value, e.Reason.value)
	// The end with no host is on this broker. If both have one, the source's backlog is what shows.
	link.Queue = e.SourceQueue.value
	if !direct(e.SourceURI.value) && direct(e.DestinationURI.value) {
		link.Queue = e.TargetQueue.value
	}
	return link, nil
}

func direct(uri string) bool {
	_, rest, _ := strings.Cut(uri, "://")
	return rest == "" || rest[0] == '/' || rest[0] == '?'
}

func (e federationEntry) link() (model.Link, error) {
	if e.Upstream == "" {
		return model.Link{}, lacks("a federation link", "upstream")
	}
	name := e.Upstream + " to exchange " + e.Exchange.value
	if e.Queue.known {
		name = e.Upstream + " to queue " + e.Queue.value
	}
	link := newLink("federation", e.Vhost.value, name, e.Status.value, e.Error.value)
	link.Queue = e.Queue.value
	return link, nil
}

func newLink(kind, vhost, name, state, reason string) model.Link {
	link := model.Link{Kind: kind, Vhost: vhost, Name: name, State: prob.Quote(state), Reason: prob.Quote(reason)}
	switch state {
	case "running", "flow", "blocked": // The last two are connected, and held back by their destination.
		link.Running = model.Some(true)
	case "starting", "terminated", "error", "shutdown":
		link.Running = model.Some(false)
	}
	return link
}
