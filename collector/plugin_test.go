package collector

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeapi"
	"github.com/thumper/thumper/test/rig"
)

func startFakePlugin(t *testing.T, queues int) (*fakeapi.Server, *Collector) {
	server, cluster := startFakeAPI(t, queues)
	server.StartPlugin()
	cluster.Plugin.URLs = []string{server.PluginURL}
	return server, newCollector(t, cluster)
}

// editedReply serves the plugin's real reply after a change.
func editedReply(server *fakeapi.Server, edit func(string) string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		recorder := httptest.NewRecorder()
		server.ServePlugin(recorder, r)
		fakeapi.Reply(http.StatusOK, edit(recorder.Body.String())).ServeHTTP(w, r)
	})
}

func TestABadReplyOfThePluginIsRefusedWithItsCauseAndNothingLooksDeleted(t *testing.T) {
	t.Parallel()
	const queues = 2000
	replace := func(old, text string) func(*fakeapi.Server) http.Handler {
		return func(s *fakeapi.Server) http.Handler {
			return editedReply(s, func(reply string) string { return strings.ReplaceAll(reply, old, text) })
		}
	}
	fixed := func(h http.Handler) func(*fakeapi.Server) http.Handler {
		return func(*fakeapi.Server) http.Handler { return h }
	}
	for name, c := range map[string]struct {
		fault func(*fakeapi.Server) http.Handler
		cause string
	}{
		"cut in a line": {func(s *fakeapi.Server) http.Handler {
			return editedReply(s, func(reply string) string { return reply[:len(reply)-10] })
		}, "cut short"},
		"without its identity": {replace("rabbitmq_identity_info", "rabbitmq_build_info"), "cut short"},
		"oversized": {fixed(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(maxPluginReply+1))
		})), "larger than Thumper reads"},
		"one endless line":     {fixed(fakeapi.Endless("rabbitmq_", strings.Repeat("x", 4096), 0)), "not RabbitMQ's metrics"},
		"from another node":    {replace(fakeapi.Node, "rabbit@other"), "rabbit@other"},
		"from another cluster": {replace(`id="fake"`, `id="other"`), "another cluster"},
		"a web page":           {fixed(fakeapi.Page(http.StatusOK)), "not RabbitMQ's metrics"},
		"another exporter":     {fixed(fakeapi.Reply(http.StatusOK, "go_goroutines 7\n")), "not RabbitMQ's metrics"},
		"a login is needed":    {fixed(fakeapi.Reply(http.StatusUnauthorized, "")), "metrics_login"},
	} {
		t.Run(name, func(t *testing.T) {
			server, collector := startFakePlugin(t, queues)
			server.SetReady(fakeapi.WorkQueue(0), 7)
			ready := func(s *model.Snapshot) model.Count { return queueIn(s, "/", fakeapi.WorkQueue(0)).Stats.Ready }
			equal(t, "ready from the plugin", ready(sweepOf(t, collector)), model.Some[int64](7))

			server.Handle(fakeapi.PluginPath, c.fault(server))
			for failures := 1; failures <= maxPluginFailures; failures++ {
				s, fellBack := sweepOf(t, collector), failures == maxPluginFailures
				wantProblem(t, s.Plugin.Problem, c.cause)
				equal(t, "queues", len(s.Queues), queues)
				equal(t, "the plugin is in use", s.Plugin.InUse, !fellBack)
				equal(t, "ready is known", ready(s).Known, fellBack)
			}

			server.Handle(fakeapi.PluginPath, nil)
			rig.Eventually(t, "the plugin is used again", func() bool { return sweepOf(t, collector).Plugin.InUse })
		})
	}
}

const maxPluginReply = 512 << 20

func TestALargeBrokersChangesAreReadOneByOne(t *testing.T) {
	t.Parallel()
	const queues = 20_000
	server, c := startFakePlugin(t, queues)
	sweepOf(t, c)
	for _, now := range []int{queues, queues + 10, queues - 10} {
		server.SetQueues(now)
		s := sweepOf(t, c)
		equal(t, "queues", len(s.Queues), now)
		last := queueIn(s, "/", fakeapi.WorkQueue(now/2-1))
		equal(t, "the last queue is complete", last.Stats.Counters.Known && last.Arguments.DeadLetterExchange.Known, true)
	}
	equal(t, "listings", server.Requests("queues"), 1)
	equal(t, "overviews", server.Requests("overview"), 1)

	// A queue that has only lost its numbers stays.
	name := fakeapi.WorkQueue(1)
	server.Handle(fakeapi.PluginPath, editedReply(server, func(reply string) string {
		return strings.ReplaceAll(reply, `queue_messages_ready{vhost="/",queue="`+name+`"}`, "other")
	}))
	q := queueIn(sweepOf(t, c), "/", name)
	equal(t, "the queue", q.ID.Name, name)
	equal(t, "its depth is known", q.Stats.Ready.Known, false)
}

func TestCountersOfThePluginNeverFall(t *testing.T) {
	t.Parallel()
	server, c := startFakePlugin(t, 2)
	name := fakeapi.WorkQueue(0)
	for i, step := range []struct {
		uptime   int
		channels map[string]int
		want     int64
	}{
		{100, map[string]int{"a": 10, "b": 5}, 15},
		{105, map[string]int{"a": 12}, 17},         // a channel's row is missing
		{110, map[string]int{"a": 12, "b": 6}, 18}, // and comes back
		{115, map[string]int{"a": 1}, 19},          // a counter starts again
		{104, map[string]int{"a": 10, "b": 5}, 0},  // an old reply is refused
		{120, map[string]int{"a": 1}, 19},
		{0, map[string]int{"a": 3}, 22}, // the node has restarted
	} {
		reply := "rabbitmq_detailed_erlang_uptime_seconds " + strconv.Itoa(step.uptime) + "\n" +
			`rabbitmq_detailed_queue_messages_ready{vhost="/",queue="` + name + "\"} 0\n"
		for channel, acked := range step.channels {
			reply += `rabbitmq_detailed_channel_messages_acked_total{channel="` + channel + `",vhost="/",queue="` + name +
				`"} ` + strconv.Itoa(acked) + "\n"
		}
		reply += `rabbitmq_identity_info{rabbitmq_node="` + fakeapi.Node + "\"} 1\n"
		server.Handle(fakeapi.PluginPath, fakeapi.Reply(http.StatusOK, reply))
		acked := queueIn(sweepOf(t, c), "/", name).Stats.Counters.Value.Acked
		equal(t, "acks at step "+strconv.Itoa(i), acked, step.want)
	}
}

func TestAPluginWhoseRepliesAreFrozenOrHaveNoQueuesIsReplacedUntilTheyAreRight(t *testing.T) {
	t.Parallel()
	var frozen string
	for cause, edit := range map[string]func(string) string{
		"old": func(reply string) string {
			if frozen == "" && strings.Contains(reply, "uptime") {
				frozen = reply
			}
			return cmp.Or(frozen, reply)
		},
		"no numbers for any queue": func(reply string) string { return strings.ReplaceAll(reply, "detailed_queue_", "x") },
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			server, c := startFakePlugin(t, 2)
			first := sweepOf(t, c).Nodes[0].Uptime
			rig.Eventually(t, "the uptime advances", func() bool { return sweepOf(t, c).Nodes[0].Uptime != first })
			server.Handle(fakeapi.PluginPath, editedReply(server, edit))
			inUse := func() bool {
				seen := c.sweeper.sweep(t.Context())
				return seen.Snapshot == nil || seen.Snapshot.Plugin.InUse
			}
			rig.Eventually(t, "the management API takes over", func() bool { return !inUse() })
			c.sweeper.numbers.retryAt = time.Time{}
			sweepOf(t, c) // The plugin is tried again, and is no better.
			s := sweepOf(t, c)
			wantProblem(t, s.Plugin.Problem, cause)
			equal(t, "the API's depth is used", !s.Plugin.InUse && s.Queues[0].Stats.Ready.Known, true)

			server.Handle(fakeapi.PluginPath, nil)
			c.sweeper.numbers.retryAt = time.Time{}
			for range 2 {
				equal(t, "the plugin is used again", inUse(), true)
			}
		})
	}
}

func TestThePluginIsFoundAndGivesTheSameNumbersAsTheManagementAPI(t *testing.T) {
	t.Parallel()
	broker := rig.NewBroker(t, rig.BrokerOptions{Prometheus: true})
	watched, other := broker.Vhost(t), broker.Vhost(t)
	rig.Must(broker.Channel(t, other).QueueDeclare("unwatched", true, false, false, false, nil))(t)
	ch := broker.Channel(t, watched)
	queues := map[string]string{"a\"b\\c,d} é": "classic", "quorum": "quorum"}
	for name, queueType := range queues {
		rig.Must(ch.QueueDeclare(name, true, false, false, false, amqp.Table{"x-queue-type": queueType}))(t)
		for range 20 {
			rig.Check(t, ch.Publish("", name, false, false, amqp.Publishing{Body: []byte("body")}))
		}
		rig.Check(t, ch.Qos(2, 0, false))
		deliveries := rig.Must(ch.Consume(name, "", false, false, false, false, nil))(t)
		rig.Check(t, (<-deliveries).Ack(false))
		rig.Check(t, (<-deliveries).Reject(true))
		_, _, err := ch.Get(name, true)
		rig.Check(t, err)
	}
	cluster := broker.Cluster(watched)
	fromPlugin := newCollector(t, cluster)
	cluster.Plugin.Off = true
	fromAPI := newCollector(t, cluster)

	var ours, theirs model.QueueStats
	defer func() { t.Logf("the last numbers were\n%+v\n%+v", ours, theirs) }()
	for name := range queues {
		rig.Eventually(t, "the numbers agree", func() bool {
			snapshot := sweepOf(t, fromPlugin)
			ours, theirs = queueIn(snapshot, watched, name).Stats, queueIn(sweepOf(t, fromAPI), watched, name).Stats
			return snapshot.Plugin.InUse == broker.Version.AtLeast(4, 0) &&
				len(snapshot.Queues) == len(queues) && ours == theirs && ours.Depth().Is(18)
		})
	}

	// Both brokers are rabbit@localhost, and so their clusters have the same name too.
	cluster = rig.SharedBroker(t).Cluster()
	cluster.Plugin.URLs, cluster.Timeout = []string{broker.MetricsURL}, time.Minute
	if s := sweepOf(t, newCollector(t, cluster)); s.Broker.Version.AtLeast(4, 0) {
		wantProblem(t, s.Plugin.Problem, "another cluster")
	}
}
