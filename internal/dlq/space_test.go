package dlq

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/thumper/thumper/test/rig"
)

func TestADiscardThatDoesNotFitRemovesNothing(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	w.fill(20)
	size := int64(len(w.export(Options{})))
	space, q := &Space{Limit: size + 99, Used: new(atomic.Int64), Fix: "Raise the limit"}, w.dlq()
	preview := rig.Must(q.Discard(t.Context(), Options{Space: space, MakePreview: true}, nil))(t).Preview

	space.Used.Store(100)
	saved := &fakeFile{}
	_, dryRun := q.Discard(t.Context(), Options{Space: space}, nil)
	_, direct := q.Discard(t.Context(), Options{Space: space}, saved)
	_, confirmed := q.Discard(t.Context(), Options{Space: space, Confirms: preview}, saved)
	for _, err := range []error{dryRun, direct, confirmed} {
		rig.WantText(t, fmt.Sprint(err), "refusing to discard", "No message was removed", "Raise the limit")
	}
	rig.Want(t, "saved bytes, and depth", fmt.Sprint(saved.Len(), w.depth("dlq")), "0 20")

	preview.Bytes = 0 // its holder can change it
	part, err := q.Discard(t.Context(), Options{Space: space, Confirms: preview}, saved)
	rig.WantText(t, fmt.Sprint(err), "reached their limit", "still in the queue")
	rig.Want(t, "used", space.Used.Load(), 100+int64(saved.Len()))
	rig.Want(t, "depth", w.depth("dlq"), 20-part.Discarded)

	space.Limit++
	rig.Must(q.Discard(t.Context(), Options{Space: space}, saved))(t)
	rig.Want(t, "saved bytes, and depth", fmt.Sprint(saved.Len(), w.depth("dlq")), fmt.Sprint(size, 0))
}
