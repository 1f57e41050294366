package collector

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

// singleRequests records which queues were requested by name.
type singleRequests struct {
	http.RoundTripper
	queues sync.Map
}

func (s *singleRequests) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Query().Has("enable_queue_totals") {
		s.queues.Store(req.URL.Path[strings.LastIndex(req.URL.Path, "/")+1:], true)
	}
	return s.RoundTripper.RoundTrip(req)
}

// setHung suspends or resumes the processes of the queues whose name starts with "hung".
func (s *fixture) setHung(hung bool) {
	const script = `[sys:%s(amqqueue:get_pid(Q), infinity) || Q <- rabbit_amqqueue:list(<<%q>>),
		string:prefix(element(4, amqqueue:get_name(Q)), "hung") =/= nomatch].`
	action := map[bool]string{true: "suspend", false: "resume"}[hung]
	rig.Must(s.Ctl("eval", fmt.Sprintf(script, action, s.vhost)))(s.t)
}

// keepPublishing publishes to the queues until the test ends, and does not wait for confirms.
func (s *fixture) keepPublishing(queues ...string) {
	channel := s.Channel(s.t, s.vhost)
	go func() {
		for ; s.t.Context().Err() == nil; time.Sleep(time.Second) {
			for _, queue := range queues {
				_ = channel.Publish("", queue, false, false, amqp091.Publishing{}) // The test checks the depths.
			}
		}
	}()
}

func unresponsive(snapshot *model.Snapshot) (names []string) {
	for _, q := range snapshot.Queues {
		if q.Stats.State == model.Unresponsive {
			names = append(names, q.ID.Name)
		}
	}
	return names
}

func TestQueueThatHangsIsUnresponsive(t *testing.T) {
	t.Parallel()
	// The cases share their waiting time, whatever the limit on parallel tests is.
	var cases sync.WaitGroup
	defer cases.Wait()
	for name, c := range map[string]struct{ probes, statsOff bool }{
		"without probes": {}, "with probes": {probes: true}, "with statistics off": {probes: true, statsOff: true},
	} {
		cases.Go(func() { t.Run(name, func(t *testing.T) { testQueueThatHangs(t, c.probes, c.statsOff) }) })
	}
}

func testQueueThatHangs(t *testing.T, probes, statsOff bool) {
	broker := rig.SharedBroker(t)
	if statsOff {
		broker = rig.NewBroker(t, rig.BrokerOptions{Config: "management_agent.disable_metrics_collector = true\n"})
	}
	s := fixtureIn(t, broker, broker.Vhost(t))
	var plan model.ProbePlan
	hung := []string{"hung classic", "hung quorum"}
	if !broker.Version.AtLeast(3, 13) {
		hung = hung[1:] // A classic queue cannot be checked, because a single queue has no totals.
	}
	for _, name := range append([]string{"idle classic", "idle quorum", "busy classic", "busy quorum"}, hung...) {
		_, kind, _ := strings.Cut(name, " ")
		s.declare(name, amqp091.Table{"x-queue-type": kind})
		plan.Probes = append(plan.Probes, s.id(name))
	}
	c := newCollector(t, s.cluster)
	requested := &singleRequests{RoundTripper: c.api.HTTP.Transport}
	c.api.HTTP.Transport = requested
	w := runCollector(t, c)
	s.keepPublishing("busy classic", "busy quorum")
	if probes {
		w.SetPlan(plan)
	}
	allKnown := func(o model.Observation) bool {
		return o.Snapshot != nil &&
			!slices.ContainsFunc(o.Snapshot.Queues, func(q model.Queue) bool { return !q.Stats.Ready.Known })
	}
	w.await(model.SweepSource, "all depths", allKnown)

	s.setHung(true)
	resume := sync.OnceFunc(func() { s.setHung(false) })
	defer resume()
	if !probes {
		s.keepPublishing("hung classic")
	}
	s.declare("new quorum", amqp091.Table{"x-queue-type": "quorum"})
	snapshot := w.await(model.SweepSource, "both queues", func(o model.Observation) bool {
		return o.Snapshot != nil && slices.Equal(unresponsive(o.Snapshot), hung)
	}).Snapshot
	for _, q := range snapshot.Queues {
		equal(t, q.ID.Name+" has a depth", q.Stats.Ready.Known, !slices.Contains(hung, q.ID.Name))
	}

	resume()
	w.await(model.SweepSource, "recovery", allKnown)
	for _, seen := range w.all(model.SweepSource) {
		if seen.Problem != nil {
			t.Fatalf("a sweep failed: %v", seen.Problem)
		}
		for _, name := range unresponsive(seen.Snapshot) {
			equal(t, name+" is reported", true, slices.Contains(hung, name))
		}
	}
	for _, q := range snapshot.Queues {
		_, found := requested.queues.Load(q.ID.Name)
		if found && !statsOff && q.ID.Name != "hung classic" {
			t.Errorf("%s was requested by name", q.ID.Name)
		}
	}
}

func TestOldStatisticsOfQuorumQueues(t *testing.T) {
	for name, c := range map[string]struct {
		// silent of the 30 queues keep their reductions. The node's uptime rises by steps, in seconds.
		silent   int
		steps    []int
		online   string
		reported int
	}{
		"one queue hangs":             {1, []int{5, 5, 5, 5}, `["a"]`, 1},
		"not yet for long enough":     {1, []int{5, 5, 5}, `["a"]`, 0},
		"a tenth of the queues hang":  {3, []int{5, 5, 5, 5}, `["a"]`, 3},
		"the statistics are late":     {30, []int{5, 5, 5, 5}, `["a"]`, 0},
		"the node's statistics stop":  {1, []int{0, 0, 0, 0, 0}, `["a"]`, 0},
		"the whole node was frozen":   {1, []int{40, 5}, `["a"]`, 0},
		"the statistics timer is 60s": {1, []int{0, 60, 0, 0, 60}, `["a"]`, 0},
		"the queue has no majority":   {1, []int{5, 5, 5, 5}, `[]`, 0},
	} {
		r := realReplies(t, "4.2.5")
		collector, uptime := r.collector(t), 100
		var snapshot *model.Snapshot
		for sweep, step := range append([]int{0}, c.steps...) {
			uptime += step
			r["nodes"] = fmt.Sprintf(`[{"name":"a","running":true,"uptime":%d000}]`, uptime)
			var queues []string
			for i := range 30 {
				reductions := 1 + sweep
				if i < c.silent {
					reductions = 1
				}
				queues = append(queues, fmt.Sprintf(`{"name":"q%d","vhost":"shop","type":"quorum","state":"running",
					"node":"a","members":["a"],"online":%s,"messages_ready":0,"reductions":%d}`, i, c.online, reductions))
			}
			r["queues"] = "[" + strings.Join(queues, ",") + "]"
			snapshot = sweepOf(t, collector)
		}
		equal(t, name, len(unresponsive(snapshot)), c.reported)
	}
}
