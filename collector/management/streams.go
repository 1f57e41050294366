package management

import (
	"bytes"
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
)

const (
	streamConsumersPath    = "stream/consumers"
	streamConsumersColumns = "columns=queue,offset,offset_lag,credits,active,properties,connection_details.name"
)

var (
	lagNeedsPlugin = &model.Problem{
		Reason: "with statistics off, only the Prometheus plugin of RabbitMQ 4.0.5 or later reports it",
		Fix:    "Upgrade RabbitMQ, or turn the management statistics on and enable rabbitmq_stream_management",
	}
	lagNeedsStreamManagement = &model.Problem{
		Reason: "the plugin rabbitmq_stream_management is not enabled",
		Fix:    "On every node, run: rabbitmq-plugins enable rabbitmq_stream_management",
	}
)

type streamConsumerEntry struct {
	Queue      model.QueueID         `json:"queue"`
	Connection model.Maybe[objectID] `json:"connection_details"`
	Offset     model.Count           `json:"offset"`
	Lag        model.Count           `json:"offset_lag"`
	Credits    model.Count           `json:"credits"`
	Active     model.Maybe[bool]     `json:"active"`
	Properties jsontext.Value        `json:"properties"`
}

func (e streamConsumerEntry) checked() (streamConsumerEntry, error) {
	if e.Queue.Name == "" || !e.Offset.Known || !e.Lag.Known {
		return e, missing("a stream consumer", "queue, offset or offset_lag")
	}
	// The offset does not move past the messages that a filter skips. With credit left, the consumer has all it wants.
	onlySkips := e.Credits.Value > 0 && bytes.Contains(e.Properties, []byte(`"filter.`))
	// The lag is negative on a replica that does not know the latest commit yet.
	if onlySkips || e.Active.Is(false) || e.Lag.Value < 0 {
		e.Lag.Value = 0
	}
	return e, nil
}

func (c *Client) streamConsumers(ctx context.Context) ([]streamConsumerEntry, error) {
	req := request{path: streamConsumersPath, query: streamConsumersColumns, optional: true}
	entries, err := get(ctx, c, req, listOf(streamConsumerEntry.checked))
	if isNotFound(err) {
		return nil, lagNeedsStreamManagement
	}
	return entries, err
}

// mayLag reports whether the queue is a stream with consumers that are not known to be up to date.
func mayLag(q *model.Queue) bool {
	return q.Type == model.Stream && q.Stats.Consumers.Value > 0 && !q.Stats.Lag.Is(0)
}

// readStreamConsumers adds the consumers of streams to the snapshot. The Prometheus plugin
// has only a stream's highest lag, so they are also read if that shows one that is behind.
func (s sweep) readStreamConsumers(ctx context.Context) {
	next, wanted := s.next, false
	for i := 0; i < len(next.Queues) && !wanted; i++ {
		wanted = mayLag(&next.Queues[i])
	}
	if !wanted {
		return
	}
	entries, cause := []streamConsumerEntry(nil), lagNeedsPlugin
	if request := &s.optional.streamConsumers; !next.Broker.StatsOff {
		request.refresh(ctx, s.streamConsumers)
		if entries, cause = request.latest(); cause == nil && !request.answered {
			cause = &model.Problem{Reason: "/api/" + streamConsumersPath + " is slow", Fix: "Check the node's load"}
		}
	}
	if cause == nil {
		addStreamConsumers(next, entries)
	} else if s.numbers == nil || !pluginHasLag(next.Broker.Version) {
		next.LagProblem = cause
	}
}

func pluginHasLag(v model.Version) bool {
	return slices.Compare([]int{v.Major, v.Minor, v.Patch}, []int{4, 0, 5}) >= 0
}

func addStreamConsumers(snapshot *model.Snapshot, entries []streamConsumerEntry) {
	snapshot.StreamConsumers = map[model.QueueID][]model.StreamConsumer{}
	for _, e := range entries {
		q := FindQueue(snapshot.Queues, e.Queue)
		if q == nil || q.Stats.Down() {
			continue
		}
		others := snapshot.StreamConsumers[q.ID]
		if len(others) == 0 || e.Lag.Value > q.Stats.Lag.Value {
			q.Stats.Lag = e.Lag
		}
		snapshot.StreamConsumers[q.ID] = append(others, model.StreamConsumer{
			Connection: problem.Quote(e.Connection.Value.Name), Offset: e.Offset.Value, Lag: e.Lag.Value,
		})
	}
}
