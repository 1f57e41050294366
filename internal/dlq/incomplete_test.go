package dlq

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/test/rig"
)

// cutOff starts an inspection, and drops its connection while it holds a message.
func (w *fixture) cutOff() {
	depth := w.depth("dlq")
	s := rig.Must(w.dlq().open(w.t.Context(), Options{}))(w.t)
	p := rig.Must(s.begin(w.t.Context(), &Outcome{}, keepsMessages))(w.t)
	drop := func(*Message, Origin) error {
		amqp.Close(s.reading.Load(), 0)
		amqp.Close(s.control.Conn, 0)
		return nil
	}
	if s.close(p.run(w.t.Context(), &peeker{session: s, visit: drop})) == nil {
		w.t.Fatal("a reading that was cut off reported success")
	}
	rig.Eventually(w.t, "the message is back", func() bool { return w.depth("dlq") >= depth })
}

// holdBack keeps n messages out of dlq until giveBack, as a broker does that is slow to requeue.
func (w *fixture) holdBack(n int) (giveBack func()) {
	ch := w.broker.Channel(w.t, w.vhost)
	for range n {
		_, _, err := ch.Get("dlq", false)
		rig.Check(w.t, err)
	}
	return sync.OnceFunc(func() {
		depth := w.depth("dlq")
		rig.Check(w.t, ch.Close())
		w.awaitDepth("dlq", depth+n)
	})
}

func TestAReplayAfterACutOffReadingWaitsForItsMessages(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	w.fill(30)
	w.cutOff()
	giveBack := w.holdBack(10)
	result := w.replay(ReplayOptions{Options: Options{Notice: func(string) { giveBack() }}})
	rig.Want(t, "replayed", result.Replayed, 30)
	rig.Want(t, "failed", result.Failed(), false)
	w.awaitCleanup()
}

func TestMessagesThatComeBackTooLateFailTheReplay(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	w.fill(30)
	w.cutOff()
	giveBack := w.holdBack(10)
	result := w.replay(ReplayOptions{Options: Options{Progress: func(int, int) { giveBack() }}})
	rig.Want(t, "failed", result.Failed(), true)
	rig.WantText(t, result.Text(), "Replayed 20", "Incomplete: 10 messages")
}

func TestNewDeadLettersDoNotFailAReplay(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	w.fill(30)
	arrive := sync.OnceFunc(func() { w.fill(5) })
	result := w.replay(ReplayOptions{Options: Options{Progress: func(int, int) { arrive() }}})
	rig.Want(t, "failed", result.Failed(), false)
	rig.WantText(t, result.Text(), "Replayed 30 of 30", "now holds 5")
}

func TestMessagesThatAnotherClientTakesMeanwhileFailTheReplay(t *testing.T) {
	eachKind(t, func(t *testing.T, w *fixture) {
		w.fill(30)
		take := sync.OnceFunc(func() { w.holdBack(10) })
		result := w.replay(ReplayOptions{Options: Options{Progress: func(int, int) { take() }}})
		rig.Want(t, "failed", result.Failed(), true)
		rig.WantText(t, result.Text(), "Replayed 20 of 30", "Incomplete: 10 messages")
	})
}

func TestAnIncompleteReadingExitsWith1AndItsExportIsNotNamedAsWhole(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	// An expired message is counted until it reaches the head of the queue, and is never delivered.
	halfExpired := func() {
		rig.Must(w.admin.QueuePurge("dlq", false))(t)
		w.fill(1)
		doomed := numbered(1)
		doomed.Expiration = "1"
		rig.Check(t, w.admin.Publish("dlx", "", false, false, doomed))
		w.awaitDepth("dlq", 2)
	}
	for _, args := range [][]string{{"inspect", "dlq"}, {"replay", "dlq"}, {"export", "dlq", "--file",
		w.path("dead.jsonl")}} {
		halfExpired()
		rig.WantText(t, w.run(1, args...), "Incomplete: 1 message")
	}
	_, err := os.Stat(w.path("dead.jsonl"))
	rig.Want(t, "the export is missing", os.IsNotExist(err), true)
	rig.Want(t, "partial exports", len(rig.Must(filepath.Glob(w.path("dead.jsonl.*.incomplete")))(t)), 1)
}

func TestAPickedMessageThatStaysFailsTheReplay(t *testing.T) {
	t.Parallel()
	for why, failed := range map[LeftReason]bool{Filtered: false, UnknownOrigin: true, TooOften: true, Full: true} {
		rig.Want(t, string(why), (&Replayed{Left: []*MessageCount{{Why: why, Count: 1}}}).Failed(), failed)
	}
}

func TestAnEmptyFlagIsNotTakenForAnAbsentOne(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	w.fill(3)
	for _, flag := range []string{"--from=", "--to=", "--reason=", "--newer-than=0s"} {
		rig.WantText(t, w.run(2, "replay", "dlq", "--yes", flag), "is empty")
	}
	rig.WantText(t, w.run(2, "export", "dlq", "--file="), "--file is empty")
	rig.Want(t, "depth", w.depth("dlq"), 3)
}

func TestAQueueThatIsNotWatchedIsStillFilledOnlyToHalfItsLimit(t *testing.T) {
	const unwatched = "celeryev.worker"
	w := newFixture(t).withQueues(nil)
	w.broker.Permit(t, w.cluster.Username, w.vhost, ".*", ".*", ".*")
	w.declare(unwatched, map[string]any{"x-max-length": 8, "x-dead-letter-exchange": "dlx"})
	w.fill(10)
	rig.Want(t, "it is unwatched", w.dlq().queueInVhost(unwatched) == nil, true)
	rig.Want(t, "replayed", w.replay(ReplayOptions{To: unwatched}).Replayed, 4)
	wantIDs(t, ids(w.drain(unwatched)), upTo(4))
}
