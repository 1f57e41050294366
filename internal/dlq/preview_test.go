package dlq

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

func (w *fixture) previewReplay(options ReplayOptions) *Preview {
	w.t.Helper()
	options.MakePreview = true
	return rig.Must(w.dlq().Replay(w.t.Context(), options))(w.t).Preview
}

func confirming(p *Preview) ReplayOptions {
	return ReplayOptions{Move: true, Options: Options{Confirms: p}}
}

func TestAConfirmationActsOnceAndOnlyOnWhatItsPreviewShowed(t *testing.T) {
	eachKind(t, func(t *testing.T, w *fixture) {
		failedAt := time.Now()
		add := func(ids ...string) {
			w.publish("dlx", "order.paid", len(ids), func(i int) amqp.Publishing {
				deaths := []any{death("orders", "rejected", "order.paid", failedAt)}
				return amqp.Publishing{MessageId: ids[i], Headers: amqp.Table{"x-death": deaths}}
			})
		}
		add("twin", "twin", "first", "past the limit")
		preview := w.previewReplay(ReplayOptions{Options: Options{Limit: 3}})
		add("twin", "new")
		w.export(Options{}) // with a delivery limit, this copies every message again

		rig.Want(t, "replayed", w.replay(confirming(preview)).Replayed, 3)
		_, err := w.dlq().Replay(t.Context(), confirming(preview))
		rig.Want(t, "the second confirmation is refused", errors.Is(err, ErrConfirmed), true)
		wantIDs(t, slices.Sorted(slices.Values(ids(w.drain("orders")))), []string{"first", "twin", "twin"})
		wantIDs(t, slices.Sorted(slices.Values(ids(w.drain("dlq")))), []string{"new", "past the limit", "twin"})
	})
}

func TestAPreviewOfARealDeadLetterStillMatchesItsCopy(t *testing.T) {
	w := newFixture(t).withQueues(kinds["quorum with a small limit"])
	w.publish("shop", "order.paid", 3, numbered)
	w.awaitDepth("orders", 3)
	w.fail("orders")
	dry := rig.Must(w.dlq().Discard(t.Context(), Options{MakePreview: true}, nil))(t)
	rig.Want(t, "method", dry.Method, Rotate)
	done := rig.Must(w.dlq().Discard(t.Context(), Options{Confirms: dry.Preview, Limit: 2}, &fakeFile{}))(t)
	rig.Want(t, "discarded, within the confirmation's own limit", done.Discarded, 2)
}

func TestAPreviewConfirmsNoOtherActionAndExpires(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	w.work("emails", "email.*", amqp.Table{})
	w.fill(3)

	preview := w.previewReplay(ReplayOptions{Options: Options{Limit: 1}})
	elsewhere, otherOwner := confirming(preview), confirming(preview)
	elsewhere.To, otherOwner.Owner = "emails", "payments"
	_, toErr := w.dlq().Replay(t.Context(), elsewhere)
	_, ownerErr := w.dlq().Replay(t.Context(), otherOwner)
	_, verbErr := w.dlq().Discard(t.Context(), Options{Confirms: preview}, &fakeFile{})
	for _, err := range []error{toErr, ownerErr, verbErr} {
		rig.WantText(t, fmt.Sprint(err), "made for another queue, owner, action or target")
	}

	old := w.previewReplay(ReplayOptions{})
	old.At = old.At.Add(-PreviewLifetime - time.Second)
	_, err := w.dlq().Replay(t.Context(), confirming(old))
	rig.Want(t, "the old preview is refused", errors.Is(err, ErrExpired), true)
	rig.Want(t, "replayed by the right confirmation", w.replay(confirming(preview)).Replayed, 1)
	wantIDs(t, ids(w.drain("dlq")), upTo(3)[1:])
}
