package e2e

import (
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/thumper/thumper/test/rig"
)

func TestSuspendedProcessSendsNoFalseAlertOrRecovery(t *testing.T) {
	f := newFixture(t)
	for _, queue := range []string{"failing", "recurring", "brief", "busy"} {
		f.declareWithDLQ(queue, "classic")
	}
	f.consume("busy", 10, ack)
	f.publishEvery("", "busy", 50*time.Millisecond)
	f.watch(`contracts:
  - {queues: failing, owner: payments, tier: critical, resolve_after: 2s}
  - {queues: [recurring, brief], owner: payments, tier: critical, for: 10s, resolve_after: 10s, may_lose: purged}
  - {queues: busy, owner: payments, max_silence: 9s, max_processing: 9s, max_wait: 9s}
`)
	f.reject("failing", "")
	failing := f.awaitAlert(payments, "failing.dlq")
	f.reject("recurring", "")
	recurring := f.awaitAlert(payments, "recurring.dlq")

	// One timer runs towards an alert and one towards a recovery, and the suspension is longer than both.
	f.publish("brief", 1)
	f.purge("recurring.dlq")
	rig.Eventually(t, "both timers run", func() bool {
		m := f.thumper.Metrics(t)
		return m.Is(1, "thumper_finding", "rule", "no-consumers", "state", "pending") &&
			m.Is(0, "thumper_dlq_messages", "queue", "recurring.dlq")
	})
	f.thumper.Signal(syscall.SIGSTOP)
	f.purge("brief")
	f.reject("recurring", "")
	time.Sleep(12 * time.Second)
	f.thumper.Signal(syscall.SIGCONT)

	f.thumper.AwaitSweeps(t, 8)
	if f.ended(failing) || f.ended(recurring) {
		t.Error("an incident resolved although its dead letter is there")
	}
	f.purge("failing.dlq")
	f.awaitReply(failing, "Discarded")
	f.expectAlerts(payments, 2)
	f.expectAlerts(platform, 0)
}

func TestFullDiskUnderTheLedgerStopsNoAlert(t *testing.T) {
	f := newFixture(t)
	f.declareWithDLQ("orders", "classic")
	f.watch(criticalOrders)

	// With a file size limit of 0 every write fails, as on a full disk, and setting it needs no privilege.
	var original unix.Rlimit
	rig.Check(t, unix.Prlimit(f.thumper.Pid(), unix.RLIMIT_FSIZE, nil, &original))
	rig.Check(t, unix.Prlimit(f.thumper.Pid(), unix.RLIMIT_FSIZE, &unix.Rlimit{Max: original.Max}, nil))
	f.reject("orders", "order-1")
	alert := f.awaitAlert(payments, "dead-letters")
	f.awaitMetric(0, "thumper_ledger_up")

	rig.Check(t, unix.Prlimit(f.thumper.Pid(), unix.RLIMIT_FSIZE, &original, nil))
	f.awaitMetric(1, "thumper_ledger_up")
	f.thumper.Kill()
	rig.Check(t, f.thumper.Start(t.Context()))
	f.thumper.AwaitSweeps(t, 4)
	f.purge("orders.dlq")
	f.awaitReply(alert, "Discarded")
	f.expectAlerts(payments, 1)
}
