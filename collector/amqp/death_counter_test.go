package amqp

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
)

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestOnlyTheLatestDeathCounts(t *testing.T) {
	death := func(queue, reason any) amqp091.Table { return amqp091.Table{"queue": queue, "reason": reason} }
	for want, history := range map[string]any{
		"orders rejected": []any{death("orders", "rejected"), death("retry", "expired")},
		"orders unknown":  []any{death("orders", "made up")},
		" maxlen":         []any{death(strings.Repeat("x", 300), "maxlen")},
		" unknown":        []any{"text"},
	} {
		latest := latestDeath(amqp091.Table{"x-death": history})
		equal(t, "death", latest.Source+" "+latest.Reason, want)
	}
}

func TestRememberedIDsAreBounded(t *testing.T) {
	recent, now := &newDeathCounter(model.QueueID{}).recent, time.Now()
	for i := range 5 * recentIDCount {
		recent.add("q", fmt.Sprint(i), now)
	}
	equal(t, "bounded", len(recent.newer)+len(recent.older) <= 2*recentIDCount, true)
	latest := fmt.Sprint(4 * recentIDCount)
	equal(t, "a recent ID repeats", !recent.add("q", latest, now), true)
	equal(t, "from another queue it does not", !recent.add("other", latest, now), false)
	equal(t, "on the next day it does not", !recent.add("q", latest, now.Add(24*time.Hour)), false)
}
