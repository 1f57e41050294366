package history_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func TestDeadLettersThatTheNextProcessCountsAgainCountOnce(t *testing.T) {
	onEachStore(t, func(t *testing.T, e *env) {
		const name = "payments.orders"
		e.set(finding(model.DeadLetters, name, 5))
		e.queue(name).DeadLetters = 5
		e.run(time.Minute)
		e.ledgerLags = true
		e.queue(name).DeadLetters = 8
		e.run(time.Minute)

		e.start()
		e.queue(name).DeadLetters = 3 // the ledger knows of 5
		e.run(sweep)
		e.recover(name)
		e.run(time.Minute)
		e.ledgerLags = false // only after the incident has closed
		e.run(time.Minute)
		rig.Want(t, "dead letters", fmt.Sprint(e.only().DeadLettered, e.report("payments", monday).DeadLettered), "8 8")
	})
}

func TestWhileWritesFailNothingIsLostOrCountedTwice(t *testing.T) {
	onEachStore(t, func(t *testing.T, e *env) {
		const name = "payments.orders"
		e.store.full.Store(true)
		e.set(finding(model.DeadLetters, name, 5))
		e.queue(name).DeadLetters = 5
		e.notify("payments", true)
		e.run(time.Minute)
		id := e.tracker.Incidents()[0].ID
		rig.Want(t, "dead letters in memory", rig.Must(e.Incident(t.Context(), id))(t).DeadLettered, 5)

		e.store.full.Store(false)
		e.store.losesReplies.Store(true)
		e.queue(name).DeadLetters = 8
		e.run(time.Minute)
		e.run(time.Minute)
		rig.Want(t, "dead letters, partly written", e.only().DeadLettered, 8)

		e.store.losesReplies.Store(false)
		e.recover(name)
		e.run(time.Minute)
		e.start()
		r := e.report("payments", monday)
		rig.Want(t, "written", fmt.Sprint(e.only().DeadLettered, r.DeadLettered, r.Mentions, r.Incidents), "8 8 1 1")
	})
}

func TestOnlyTheReplicaThatLedDuringAnOutageIsBelieved(t *testing.T) {
	onEachStore(t, func(t *testing.T, e *env) {
		for role, name := range map[history.Role]string{history.Following: "payments.a", history.Leading: "payments.b"} {
			e.SetRole(e.now, history.Disconnected)
			e.episode(finding(model.Backlog, name, 2), time.Minute)
			e.SetRole(e.now, role)
			e.run(time.Minute)
		}
		e.SetRole(e.now, history.Following)
		e.episode(finding(model.Backlog, "payments.c", 2), time.Minute)
		e.SetRole(e.now, history.Leading)
		e.run(time.Minute)
		rig.Want(t, "incidents", names(e.list(history.Query{})), "payments.b")
	})
}

func (e *env) contents() (keys []string, size int64) {
	rig.Check(e, e.store.Scan(e.Context(), store.Prefix(""), func(key string, value []byte) bool {
		if key != "state" {
			keys, size = append(keys, key), size+int64(len(key)+len(value))
		}
		return true
	}))
	return keys, size
}

func TestOldEntriesArePrunedAndOpenIncidentsStay(t *testing.T) {
	onEachStore(t, func(t *testing.T, e *env) {
		e.limits.Retention, e.contracts = 3*day, []model.ContractState{contract("orders", 1, 0, 0)}
		e.set(finding(model.Backlog, "payments.open", 2))
		for _, name := range []string{"payments.old", "payments.new"} {
			e.notify("payments", false)
			e.episode(finding(model.Backlog, name, 2), time.Minute)
			e.now = e.now.Add(2 * day)
		}
		e.run(time.Minute)
		rig.Check(t, e.Tidy(t.Context(), e.now))
		rig.Want(t, "incidents", names(e.list(history.Query{})), "payments.new payments.open")
		rig.Want(t, "notifications", len(rig.Must(e.Notifications(t.Context(), "payments", 9))(t)), 1)
		keys, _ := e.contents()
		for _, key := range keys {
			if open := strings.HasSuffix(key, e.tracker.Incidents()[0].ID); strings.Contains(key, "20260302") && !open {
				t.Errorf("%s is left", key)
			}
		}
		r := rig.Must(e.Report(t.Context(), e.now, history.ReportQuery{Since: monday, Until: e.now}))(t)
		rig.Want(t, "the start of the history", after(r.HistorySince), day)
	})
}

func TestTheOldestEntriesGoOnceTheHistoryIsFull(t *testing.T) {
	onEachStore(t, func(t *testing.T, e *env) {
		e.limits.MaxBytes = 30_000
		for i := range 60 {
			e.episode(finding(model.Backlog, fmt.Sprint("payments.q", i), 2), sweep)
			clear(e.breaches)
			e.now = e.now.Add(time.Hour)
		}
		rig.Check(t, e.Tidy(t.Context(), e.now))
		left := e.list(history.Query{})
		if _, size := e.contents(); size > 30_000 || size < 20_000 || left[0].Subject.Name != "payments.q59" {
			t.Errorf("%d bytes are left, with %s", size, names(left))
		}
	})
}

func TestAHistoryOfANewerFormatIsLeftAsItIs(t *testing.T) {
	onEachStore(t, func(t *testing.T, e *env) {
		rig.Check(t, e.store.Update(t.Context(), func(store.Getter) (store.Records, error) {
			return store.Records{"state": []byte(`{"format":2}`)}, nil
		}))
		e.notify("payments", false)
		rig.WantText(t, fmt.Sprint(e.Flush(t.Context(), e.now)), "a newer Thumper wrote this history")
		keys, _ := e.contents()
		rig.Want(t, "records", len(keys), 0)
	})
}

func TestADamagedFileGivesAnErrorOrTheRightAnswer(t *testing.T) {
	dir := t.TempDir()
	e := newEnv(t, store.OpenBoltHistory(dir))
	for i := range 20 {
		e.episode(finding(model.Backlog, fmt.Sprint("payments.q", i), 2), sweep)
	}
	rig.Check(t, e.store.Close())
	content, random, refused := rig.Must(os.ReadFile(filepath.Join(dir, "history.db")))(t), rand.New(rand.NewPCG(1, 1)), 0
	for i := range 60 {
		damaged := bytes.Clone(content)
		if i%6 == 0 {
			damaged = damaged[:1+random.IntN(len(damaged)/4)]
		} else {
			damaged = bytes.ReplaceAll(damaged, fmt.Appendf(nil, `"payments.q%d"`, i%10), []byte(`"payments.q?"`))
		}
		dir := filepath.Dir(rig.WriteFile(t, t.TempDir(), "history.db", string(damaged)))
		page, err := newEnv(t, store.OpenBoltHistory(dir)).Incidents(t.Context(), history.Query{Limit: 100})
		if err != nil {
			refused++
			rig.WantText(t, err.Error(), "history.db is damaged", "move it away")
		} else if len(page.Incidents) != 20 || strings.Contains(names(page.Incidents), "?") {
			t.Errorf("got %s", names(page.Incidents))
		}
	}
	if refused < 50 {
		t.Errorf("only %d files were refused", refused)
	}
}
