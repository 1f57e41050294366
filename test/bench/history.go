package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/alerts/store/postgres"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/historytest"
	"github.com/thumper/thumper/test/rig"
)

// history times a running Thumper with no past incidents, and with 100,000 in the last 30 days.
func (b *bench) history() {
	server := must(rig.StartPostgres())
	check(server.Exec("postgres", "CREATE DATABASE history"))
	url := rig.PostgresURL(server.Address, "history")
	b.historyOn("bbolt", "", store.OpenBoltHistory, func() {})
	b.historyOn("PostgreSQL", fmt.Sprintf("ledger: {postgres_url: %q}", url), func(string) store.History {
		return must(postgres.OpenHistory(model.Secret(url)))
	}, func() { check(server.Exec("history", "VACUUM ANALYZE")) }) // as autovacuum would have, in 30 days
}

func (b *bench) historyOn(name, ledger string, open func(stateDir string) store.History, settle func()) {
	f := b.startFakeSetup(1, 10, 0, "5s", ledger)
	defer f.close()
	emptyStart, emptyHeap := b.restarts(f)
	f.Stop()
	past, now := open(filepath.Join(f.Dir, "state")), time.Now()
	from := now.AddDate(0, 0, -30)
	// The history starts again, so that it starts with the first of these incidents.
	check(past.Update(b.ctx, func(store.Getter) (store.Records, error) { return store.Records{"state": nil}, nil }))
	recorder := history.NewRecorder(history.Options{Store: past, Limits: historytest.Limits})
	recorder.SetRole(from, history.Leading)
	check(historytest.Fill(b.ctx, recorder, from, now, b.samples(100_000, 2000)))
	check(recorder.Tidy(b.ctx, now))
	check(past.Close())
	settle()
	check(f.Start(b.ctx))
	start, heap := b.restarts(f)

	costs := comparison("A history of 100,000 incidents on "+name, "With it", "Without")
	costs.compare("Start-up, until ready", start, emptyStart, seconds, atMost(1.2))
	costs.compare("Heap goal", heap, emptyHeap, size, atMost(1.2))
	costs.print()

	var page struct{ Incidents []history.Timeline }
	check(json.Unmarshal([]byte(must(f.Get("/api/v1/history?limit=1"))), &page))
	id, t := page.Incidents[0].ID, bounds("Queries of that history")
	measure := func(limit float64, paths ...string) {
		for _, path := range paths {
			took, _ := scrapes(f.URL+path, 7)
			t.bound("`GET "+strings.ReplaceAll(path, id, "ID")+"`", took, seconds, atMost(limit))
		}
	}
	measure(0.05, "/history", "/history?until=20d", "/history?owner=team7&rule=stalled", "/history?q=nothing",
		"/api/v1/history", "/incident?id="+id, "/notifications?owner=platform")
	measure(0.5, "/report?since=30d", "/report?since=30d&owner=team7", "/api/v1/report?since=30d")
	var took sample
	for range 5 {
		took = append(took, timed(func() { runCommand(b.thumper("report", "--since=30d", "--server="+f.URL)) }))
	}
	t.bound("`thumper report --since 30d`", took, seconds, atMost(0.5))
	t.print()
}

func (b *bench) restarts(f *fakeSetup) (start, heap sample) {
	for range 5 {
		f.Stop()
		start = append(start, timed(func() { check(f.Start(b.ctx)) }))
		b.sleep(time.Second)
		heap = append(heap, selfMetrics(f.Service).Sum("go_memstats_next_gc_bytes"))
	}
	return start, heap
}
