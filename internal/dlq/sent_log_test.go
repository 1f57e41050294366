package dlq

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

func TestARepeatedReplayOfAFileSendsOnlyWhatIsLeft(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	line := func(id, queue string) string {
		return `{"message_id":"` + id + `","headers":{"NServiceBus.FailedQ":"` + queue + `"},"body":""}` + "\n"
	}
	lines := line("twin", "orders") + line("twin", "orders") + line("a", "gone") + line("b", "orders")
	replay := func(options ReplayOptions, want ...string) Replayed {
		t.Helper()
		options.StateDir = w.dir
		result := rig.Must(w.replayLines(options, lines))(t)
		wantIDs(t, ids(w.drain("orders")), want)
		return result
	}
	replay(ReplayOptions{Options: Options{Limit: 1}}, "twin")

	log := rig.Must(filepath.Glob(w.path(SentLogPattern)))(t)[0]
	rig.Check(t, os.Truncate(log, entrySize+3)) // as after a kill in the next write
	second := replay(ReplayOptions{}, "twin", "b")
	rig.WantText(t, second.Text(), "sent by an earlier run; pass --again", "the queue is gone")

	lines = line("a", "orders") + strings.Replace(lines, line("a", "gone"), "", 1)
	edited := replay(ReplayOptions{}, "a")
	rig.Want(t, "failed", edited.Failed(), false)

	replay(ReplayOptions{Again: true, Options: Options{Limit: 2}}, "a", "twin")
	replay(ReplayOptions{}, "twin", "b")
}

func TestADiscardIsUndoneOnceEvenIfItsLastLineIsCut(t *testing.T) {
	w := newFixture(t).withQueues(amqp.Table{})
	w.fill(3)
	file := w.path("saved.jsonl")
	for range 2 { // the second discard writes the same file again
		w.run(0, "discard", "dlq", "--yes", "--file", file)
		saved := rig.Must(os.ReadFile(file))(t)
		rig.WriteFile(t, w.dir, "saved.jsonl", string(saved)+string(saved[:40]))
		out := w.run(1, "replay", "dlq", "--yes", "--from", file, "--to", "dlq")
		rig.WantText(t, out, "Replayed 3 of 3", "last line is cut short")
		rig.WriteFile(t, w.dir, "saved.jsonl", string(saved))
		rig.WantText(t, w.run(0, "replay", "dlq", "--yes", "--from", file), "Replayed 0 of 3", "--again")
		rig.Check(t, os.Remove(file))
	}
	wantIDs(t, ids(w.drain("dlq")), upTo(3))
	rig.Want(t, "orders", w.depth("orders"), 0)
}
