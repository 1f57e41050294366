package notify

import (
	"fmt"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/alerts/store/postgres"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/historytest"
	"github.com/thumper/thumper/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// The files in testdata/released were written by `thumper serve` at commit d9495fe, and are never regenerated.
// Three queues breached backlog: orders, orders-acknowledged and orders-silenced. The first two were posted to Slack.
var releasedLedgerStoppedAt = time.Date(2027, 1, 2, 11, 49, 0, 0, time.UTC)

func TestAReleasedBoltLedgerOpensWhole(t *testing.T) {
	checkReleasedLedger(t, func(t *testing.T) store.Store {
		return openBolt(t, dirWith(t, readFile(t, "testdata/released/ledger.db")))
	})
}

func TestAReleasedPostgresLedgerOpensWhole(t *testing.T) {
	server := rig.SharedPostgres(t)
	database := server.NewDatabase(t)
	psqlCommands := regexp.MustCompile(`(?m)^\\.*$`)
	check(t, server.Exec(database, string(psqlCommands.ReplaceAll(readFile(t, "testdata/released/ledger.sql"), nil))))
	checkReleasedLedger(t, func(t *testing.T) store.Store {
		shared := rig.Must(postgres.Open(model.Secret(rig.PostgresURL(server.Address, database))))(t)
		t.Cleanup(func() { shared.Close() })
		return shared
	})
}

func checkReleasedLedger(t *testing.T, open func(*testing.T) store.Store) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(releasedLedgerStoppedAt))
		payments := owner("payments", model.SlackChannel)
		payments.Receivers[0].Channel = "#payments"
		ledger, past := open(t), &historytest.Store{}
		// The first start dies before it has written anything, and the second once it has converted only the ledger.
		_, err := NewNotifier(Options{Store: ledger, Routing: routing(payments), NewSender: newStub})
		check(t, err)
		start(t, Options{Store: ledger, Routing: routing(payments)}).stop()
		r := startWithHistory(t, Options{Store: ledger, Routing: routing(payments)}, past)

		incidents := r.Annotate(r.tracker.Incidents())
		var states []string
		for _, incident := range incidents {
			state := fmt.Sprint(incident.Subject.Name, " ", incident.Findings[0].Rule, " open=", incident.Open())
			if ack := incident.Acknowledged; ack != nil {
				state += " acknowledged by " + ack.By
			}
			if s := incident.SilencedBy; s != nil {
				state += " silenced by " + s.By + " for " + s.Reason
			}
			states = append(states, state)
			r.breach(incident.Findings[0].Finding)
		}
		equal(t, "incidents", fmt.Sprintf("%q", states), fmt.Sprintf("%q", []string{
			"orders backlog open=true",
			"orders-acknowledged backlog open=true acknowledged by ana",
			"orders-silenced backlog open=true silenced by bo for migration",
		}))
		equal(t, "silences", len(r.Status().Silences), 1)
		equal(t, "posts while nothing changes", r.postsAfter(time.Minute), "[]")

		for _, incident := range incidents {
			r.end(incident.Subject)
		}
		equal(t, "posts at the end", r.postsAfter(time.Minute),
			"[payments resolved orders payments resolved orders-acknowledged]")
		threads := r.posts[0].Message.Timestamp + " " + r.posts[1].Message.Timestamp
		equal(t, "threads", threads, "1798890475.000001 1798890479.000002")
		contains(t, timelines(t, past), "orders recovered: notified opened notified resolved")
		contains(t, timelines(t, past), "orders-acknowledged recovered: notified opened acknowledged ana notified resolved")
		contains(t, timelines(t, past), "orders-silenced recovered: silenced bo migration")
		equal(t, "ledger problem", r.Status().LedgerProblem, "")
	})
}
