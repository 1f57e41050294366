package plugin

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestDelayedRetriesAreNotTakenForHeldDeadLetters(t *testing.T) {
	five := model.Some[int64](5)
	for minor, want := range map[int][2]model.Count{2: {{}, five}, 3: {five, {}}} {
		r := &row{known: 1<<ready | 1<<unacked | 1<<messages}
		r.set(ready, 1)
		r.set(unacked, 2)
		r.set(messages, 8)
		q := &model.Queue{Declaration: model.Declaration{Type: model.Quorum}}
		fillQueue(q, r, &model.Broker{Version: model.Version{Major: 4, Minor: minor}, RatesOff: true})
		if got := [2]model.Count{q.Stats.Delayed, q.Stats.HeldDeadLetters}; got != want {
			t.Errorf("4.%d: delayed and held are %v, want %v", minor, got, want)
		}
	}
}
