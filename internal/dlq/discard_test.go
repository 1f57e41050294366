package dlq

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

// fakeFile keeps only what was synced. onSync, if set, runs first, and can fail.
type fakeFile struct {
	bytes.Buffer
	synced string
	onSync func() error
}

func (f *fakeFile) Sync() error {
	if f.onSync != nil {
		if err := f.onSync(); err != nil {
			return err
		}
	}
	f.synced = f.String()
	return nil
}

func (w *fixture) export(options Options) string {
	w.t.Helper()
	var lines strings.Builder
	rig.Must(w.dlq().Export(w.t.Context(), options, &lines))(w.t)
	return lines.String()
}

func (w *fixture) replayLines(options ReplayOptions, lines string) (Replayed, error) {
	options.Move = true
	return w.dlq().ReplayFrom(w.t.Context(), options, strings.NewReader(lines), "file")
}

func sortedLines(text string) []string { return slices.Sorted(strings.Lines(text)) }

func TestADiscardSavesWhatItRemovesAndCanBeUndone(t *testing.T) {
	eachKind(t, func(t *testing.T, w *fixture) {
		w.publish("shop", "order.paid", 6, func(i int) amqp.Publishing {
			p := numbered(i)
			p.UserId, p.Headers = "guest", amqp.Table{"parity": int32(i % 2), "x-thumper-replays": int64(i)}
			return p
		})
		w.awaitDepth("orders", 6)
		w.fail("orders")
		odd := Options{Filter: Filter{Headers: []string{"parity=1"}}}
		before, oddBefore := w.export(Options{}), w.export(odd)

		dry := rig.Must(w.dlq().Discard(t.Context(), odd, nil))(t)
		rig.WantText(t, dry.Text(), "would discard 3 of 6", "Add --yes")
		rig.Want(t, "depth after the dry run", w.depth("dlq"), 6)

		saved := &fakeFile{}
		done := rig.Must(w.dlq().Discard(t.Context(), odd, saved))(t)
		rig.WantText(t, done.Text(), "Discarded 3 of 6", "now holds 3 messages")
		wantIDs(t, sortedLines(saved.synced), sortedLines(oddBefore))

		restored := rig.Must(w.replayLines(ReplayOptions{To: "dlq"}, saved.synced))(t)
		rig.WantText(t, restored.Text(), "Replayed 3 of 3", "now holds 6 messages")
		wantIDs(t, sortedLines(w.export(Options{})), sortedLines(before))

		rig.Must(w.replayLines(ReplayOptions{MaxReplays: 9}, saved.synced))(t)
		wantIDs(t, slices.Sorted(slices.Values(ids(w.drain("orders")))), []string{"1", "3", "5"})
	})
}

func TestADiscardRemovesNothingThatItCouldNotSave(t *testing.T) {
	eachKind(t, func(t *testing.T, w *fixture) {
		w.fill(40)
		saved := &fakeFile{}
		saved.onSync = func() error {
			if saved.synced != "" {
				return errors.New("the disk is full")
			}
			return nil
		}
		result, err := w.dlq().Discard(t.Context(), Options{}, saved)
		rig.WantText(t, fmt.Sprint(err), "the disk is full", "still in the queue")
		rig.Want(t, "discarded", result.Discarded, 1)
		rig.WantText(t, saved.synced, `"message_id":"0"`)
		w.awaitDepth("dlq", 39)
		rig.Must(w.replayLines(ReplayOptions{}, saved.synced))(t)
		w.wantAllAccountedFor(40, 0, "orders", "dlq")
	})
}

func TestADiscardLosesNothingToAKill(t *testing.T) {
	eachKind(t, func(t *testing.T, w *fixture) {
		const n = 3000
		w.fill(n)
		file := w.path("saved.jsonl")
		run := rig.Must(rig.Start(w.command("discard", "dlq", "--yes", "--file", file)))(t)
		for ended := false; !ended; {
			select {
			case <-run.Done():
				t.Fatalf("it ended before the kill: %s", run.Output())
			case <-time.After(time.Millisecond):
				info, err := os.Stat(file)
				ended = err == nil && info.Size() > 10_000
			}
		}
		run.Kill()
		code := 0
		if !strings.HasSuffix(strings.TrimSpace(string(rig.Must(os.ReadFile(file))(t))), `"}`) {
			code = 1 // the kill has cut the last line
		}
		w.run(code, "replay", "dlq", "--yes", "--from", file)
		w.wantAllAccountedFor(n, 1, "orders", "dlq")
	})
}

func TestMessagesAreNotRestoredIntoAQueueThatCouldDropOthers(t *testing.T) {
	w := newFixture(t).withQueues(amqp.Table{"x-max-length": 3})
	w.fill(3)
	_, err := w.replayLines(ReplayOptions{To: "dlq"}, w.export(Options{}))
	rig.WantText(t, fmt.Sprint(err), `refusing to replay into "dlq"`, "length limit")
	wantIDs(t, ids(w.drain("dlq")), upTo(3))
}

func TestSuggestedCommandsReachTheSameQueue(t *testing.T) {
	d := Discarded{Outcome: Outcome{Cluster: "eu prod", Vhost: "/", Queue: "-q"}, Saved: "a b.jsonl"}
	rig.WantText(t, d.UndoText("--server http://thumper"),
		"thumper dlq replay --server http://thumper --cluster 'eu prod' --vhost / --from 'a b.jsonl' --yes -- -q")
}
