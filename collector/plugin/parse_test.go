package plugin

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/thumper/thumper/model"
)

const identityLine = identitySeries + `{rabbitmq_node="rabbit@a",rabbitmq_cluster="shop"} 1` + "\n"

var seedReplies = []string{
	"<html>Sign in</html>\n",
	`# TYPE rabbitmq_detailed_queue_messages_ready gauge
rabbitmq_detailed_erlang_uptime_seconds 12.5
rabbitmq_detailed_queue_messages_ready{vhost="/",queue="q"} 7
rabbitmq_detailed_queue_messages_ready{vhost="/",queue="a\"b\\"} NaN
rabbitmq_detailed_queue_process_reductions_total{vhost="/",queue="q"} 900
rabbitmq_detailed_queue_messages_acked_total{vhost="/",queue="q"} 40
rabbitmq_detailed_exchange_messages_unroutable_dropped_total{vhost="/",exchange="e"} 3
` + identityLine,
	`rabbitmq_detailed_erlang_uptime_seconds 1
rabbitmq_detailed_queues_deleted_total 1
rabbitmq_detailed_queue_messages_ready{vhost="/",queue="q"} 1e3
rabbitmq_detailed_queue_process_reductions_total{vhost="/",queue="q"} 5
rabbitmq_detailed_channel_messages_acked_total{channel="<0.1.0>",vhost="/",queue="q"} -2
rabbitmq_global_messages_delivered_total{protocol="amqp10",queue_type="rabbit_quorum_queue"} 9
` + identityLine,
}

func FuzzAReplyIsTheSameHoweverItArrives(f *testing.F) {
	for _, reply := range seedReplies {
		f.Add(reply)
	}
	type value struct {
		field  field
		labels string
		value  int64
	}
	f.Fuzz(func(t *testing.T, reply string) {
		read := func(body io.Reader) (values []value, from identity, err error) {
			from, err = parse(body, func(s *sample) error {
				if s.value < 0 || s.value > maxCount {
					t.Errorf("%s has the value %d", s.key, s.value)
				}
				values = append(values, value{s.field, s.labels().String(), s.value})
				return nil
			})
			// Any other error could quote the reply.
			if err != nil && !errors.Is(err, errCutShort) && !errors.Is(err, errNotMetrics) {
				t.Errorf("unexpected error: %v", err)
			}
			return values, from, err
		}
		whole, from, err := read(strings.NewReader(reply))
		byLine, sameFrom, sameErr := read(iotest.OneByteReader(strings.NewReader(reply)))
		if err == nil && (sameErr != nil || from != sameFrom || !slices.Equal(whole, byLine)) {
			t.Errorf("at once: %v %v\nline by line: %v %v %v", from, whole, sameFrom, byLine, sameErr)
		}
	})
}

func FuzzAQueueHasNoNegativeNumbers(f *testing.F) {
	f.Add(seedReplies[1], seedReplies[2])
	f.Add(seedReplies[2], identityLine)
	f.Fuzz(func(t *testing.T, first, second string) {
		s := newSums()
		n := &nodeRows{table: newTable(model.Globs{"*"}), queues: map[model.QueueID]*row{}}
		s.nodes["rabbit@a"] = n
		// The repeats are enough for rows to be removed.
		for i, reply := range []string{first, second, second, second, second, second, first} {
			if _, err := parse(strings.NewReader(reply), n.add); err != nil {
				n.discard()
				continue
			}
			s.commit(n, i == 0)
			s.endReading()
			snapshot := &model.Snapshot{Nodes: []model.Node{{Name: "rabbit@a"}}}
			for id := range n.queues {
				q := model.Queue{Declaration: model.Declaration{ID: id}, Stats: model.QueueStats{Node: "rabbit@a"}}
				snapshot.Queues = append(snapshot.Queues, q)
			}
			(&Reading{sums: s, running: s.nodes}).Complete(snapshot)
			for _, q := range snapshot.Queues {
				c := q.Stats.Counters.Value
				if min(q.Stats.Ready.Value, c.Published, c.Delivered, c.Acked, c.Redelivered, c.Gets) < 0 {
					t.Errorf("reply %d: %+v", i, q.Stats)
				}
			}
		}
	})
}
