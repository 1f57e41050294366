package e2e

import (
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/thumper/thumper/test/rig"
)

func TestSuspendedProcessWakesToNoFalseAlertOrRecovery(t *testing.T) {
	s := newScene(t)
	for _, queue := range []string{"failing", "relapsing", "brief", "busy"} {
		s.declareWithDLQ(queue, "classic")
	}
	s.consume("busy", 10, ack)
	s.flow("", "busy", 50*time.Millisecond)
	s.watch(`contracts:
  - {queues: failing, owner: payments, tier: critical, resolve_after: 2s}
  - {queues: [relapsing, brief], owner: payments, tier: critical, for: 10s, resolve_after: 10s}
  - {queues: busy, owner: payments, max_silence: 9s, max_processing: 9s, max_wait: 9s}
`)
	s.reject("failing", "")
	failing := s.awaitAlert(payments, "failing.dlq")
	s.reject("relapsing", "")
	relapsing := s.awaitAlert(payments, "relapsing.dlq")

	// One timer runs towards an alert and one towards a recovery, and the sleep outlasts both.
	s.publish("brief", 1)
	rig.Must(s.ch.QueuePurge("relapsing.dlq", false))(t)
	rig.Eventually(t, "both timers run", func() bool {
		m := s.thumper.Metrics(t)
		return m.Is(1, "thumper_finding", "rule", "no-consumers", "state", "pending") && m.Is(0, "thumper_dlq_messages", "queue", "relapsing.dlq")
	})
	s.thumper.Signal(syscall.SIGSTOP)
	rig.Must(s.ch.QueuePurge("brief", false))(t)
	s.reject("relapsing", "")
	time.Sleep(12 * time.Second)
	s.thumper.Signal(syscall.SIGCONT)

	s.thumper.AwaitSweeps(t, 8)
	if s.replied(failing, "Resolved") || s.replied(relapsing, "Resolved") {
		t.Error("an incident resolved, though its dead letter is there")
	}
	rig.Must(s.ch.QueuePurge("failing.dlq", false))(t)
	s.awaitReply(failing, "Resolved")
	s.expectAlerts(payments, 2)
	s.expectAlerts(platform, 0)
}

func TestFullDiskUnderTheLedgerStopsNoAlert(t *testing.T) {
	s := newScene(t)
	s.declareWithDLQ("orders", "classic")
	s.watch(criticalOrders)
	awaitLedger := func(up float64) {
		rig.Eventually(t, "the ledger's state shows", func() bool { return s.thumper.Metrics(t).Is(up, "thumper_ledger_up") })
	}

	// With a file size limit of 0 every write fails, as on a full disk, and it takes no privilege.
	var roomy unix.Rlimit
	rig.Check(t, unix.Prlimit(s.thumper.Pid(), unix.RLIMIT_FSIZE, nil, &roomy))
	rig.Check(t, unix.Prlimit(s.thumper.Pid(), unix.RLIMIT_FSIZE, &unix.Rlimit{Max: roomy.Max}, nil))
	s.reject("orders", "order-1")
	alert := s.awaitAlert(payments, "dead-letters")
	awaitLedger(0)

	rig.Check(t, unix.Prlimit(s.thumper.Pid(), unix.RLIMIT_FSIZE, &roomy, nil))
	awaitLedger(1)
	s.thumper.Kill()
	rig.Check(t, s.thumper.Start(t.Context()))
	s.thumper.AwaitSweeps(t, 4)
	rig.Must(s.ch.QueuePurge("orders.dlq", false))(t)
	s.awaitReply(alert, "Resolved")
	s.expectAlerts(payments, 1)
}
