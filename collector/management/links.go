package management

import (
	"cmp"
	"context"
	"slices"
	"strings"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
)

type shovelEntry struct {
	// The vhost is missing for a static shovel.
	objectID
	State            string `json:"state"`
	Reason           string `json:"reason"`
	SourceURI        string `json:"src_uri"`
	SourceQueue      string `json:"src_queue"`
	DestinationURI   string `json:"dest_uri"`
	DestinationQueue string `json:"dest_queue"`
}

// Links reads shovels and federation links. last are those that were read before.
func (c *Client) Links(ctx context.Context, last []model.Link) ([]model.Link, error) {
	shovels, err := get(ctx, c, request{path: "shovels", optional: true}, listOf(shovelEntry.link))
	if err != nil && !isNotFound(err) {
		return nil, err
	}
	var federation []model.Link
	err = c.send(ctx, request{optional: true, maxBytes: maxBufferedBytes}, func(call *call) (err error) {
		federation, err = federationLinks(call.rabbitHole())
		return err
	})
	if err != nil && !isNotFound(err) {
		return nil, err
	}
	unwatched := func(l model.Link) bool { return l.Vhost != "" && !c.watches(l.Vhost) }
	links := slices.DeleteFunc(append(shovels, federation...), unwatched)
	// A link that has moved is listed by both nodes for a while. The entry that runs sorts first, and is kept.
	rank := map[bool]int{true: 0, false: 1}
	slices.SortStableFunc(links, func(a, b model.Link) int {
		return cmp.Or(compareLinks(a, b), rank[a.Running.Value]-rank[b.Running.Value])
	})
	links = slices.CompactFunc(links, func(a, b model.Link) bool { return compareLinks(a, b) == 0 })
	// A shovel names its queue only while it runs, but the queue's owner must be notified when it stops.
	for i, link := range links {
		if j, found := slices.BinarySearchFunc(last, link, compareLinks); found && !link.Running.Value {
			links[i].Queue = cmp.Or(link.Queue, last[j].Queue)
		}
	}
	return links, nil
}

func compareLinks(a, b model.Link) int {
	return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Vhost, b.Vhost), strings.Compare(a.Name, b.Name))
}

func (e shovelEntry) link() (model.Link, error) {
	if e.Name == "" {
		return model.Link{}, missing("a shovel", "name")
	}
	// If both ends are remote, the source queue is used, because a backlog would be there.
	link := model.Link{Kind: "shovel", Vhost: e.Vhost, Name: e.Name, Queue: e.SourceQueue}
	if !isLocal(e.SourceURI) && isLocal(e.DestinationURI) {
		link.Queue = e.DestinationQueue
	}
	return withState(link, e.State, e.Reason), nil
}

// isLocal reports whether a shovel's URI has no host, which means this broker.
func isLocal(uri string) bool {
	_, rest, _ := strings.Cut(uri, "://")
	return rest == "" || rest[0] == '/' || rest[0] == '?'
}

func federationLinks(client *rabbithole.Client) (links []model.Link, _ error) {
	entries, err := client.ListFederationLinks()
	for _, entry := range entries {
		text := func(key string) string {
			value, _ := entry[key].(string)
			return value
		}
		if text("upstream") == "" {
			return nil, missing("a federation link", "upstream")
		}
		link := model.Link{Kind: "federation", Vhost: text("vhost"), Queue: text("queue")}
		link.Name = text("upstream") + " to exchange " + text("exchange")
		if link.Queue != "" {
			link.Name = text("upstream") + " to queue " + link.Queue
		}
		links = append(links, withState(link, text("status"), text("error")))
	}
	return links, err
}

func withState(link model.Link, state, reason string) model.Link {
	link.State, link.Reason = problem.Quote(state), problem.Quote(reason)
	switch state {
	case "running", "flow", "blocked": // The last two are connected, and slowed down by their destination.
		link.Running = model.Some(true)
	case "starting", "terminated", "error", "shutdown":
		link.Running = model.Some(false)
	}
	return link
}
