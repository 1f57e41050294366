package notify

import (
	"context"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/model"
)

func startOnDisk(b *testing.B, config model.Routing) *running {
	st, err := store.OpenBolt(b.TempDir(), ValidateLedger)
	check(b, err)
	past := store.OpenBoltHistory(b.TempDir())
	b.Cleanup(func() { st.Close(); past.Close() })
	return startWithHistory(b, Options{Store: st, Routing: config}, past)
}

// BenchmarkFindingToRequest times a finding from Observe to its sender's Send.
func BenchmarkFindingToRequest(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		r, sent := startOnDisk(b, routing()), make(chan struct{}, 1)
		r.answering(func(context.Context, Post) error {
			signal(sent)
			return nil
		})
		time.Sleep(5 * time.Millisecond)
		b.StartTimer()
		r.breach(breach(model.Backlog, orders))
		<-sent
		b.StopTimer()
		r.stop()
		b.StartTimer()
	}
}

// BenchmarkStorm times 5,000 incidents of 20 owners from Observe until all are posted.
func BenchmarkStorm(b *testing.B) {
	config, findings := storm()
	for b.Loop() {
		b.StopTimer()
		r := startOnDisk(b, config)
		b.StartTimer()
		r.breach(findings...)
		incidents, posts := 0, 0
		for ; incidents < len(findings); time.Sleep(time.Millisecond) {
			incidents, posts = r.countPosted()
		}
		b.StopTimer()
		b.ReportMetric(float64(posts), "messages/owner")
		r.stop()
		b.StartTimer()
	}
}

// BenchmarkPass is what 5,000 open incidents cost the notifier each second.
func BenchmarkPass(b *testing.B) {
	config, findings := storm()
	e := newEnv(b, config.Owners...)
	for _, f := range findings {
		e.set(f)
	}
	e.run(time.Minute)
	b.ReportAllocs()
	for b.Loop() {
		e.planner.reconcile(e.now)
		e.planner.startJobs(e.now)
	}
}
