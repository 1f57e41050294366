package management

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAHangIsMeasuredFromTheLastAnswer(t *testing.T) {
	check, other := request{healthCheck: true}, request{}
	for name, c := range map[string]struct {
		before func(*hangs)
		want   time.Duration
	}{
		"the check waits":                {func(*hangs) {}, 3 * time.Second},
		"a late answer, then silence":    {func(h *hangs) { h.end(other, false) }, 3 * time.Second},
		"the check is answered":          {func(h *hangs) { h.end(check, false) }, 0},
		"a proxy blocks only this check": {func(h *hangs) { h.end(check, true); h.end(other, false); h.begin(check) }, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			h := &hangs{lastAnswer: time.Now()}
			h.begin(check)
			c.before(h)
			time.Sleep(3 * time.Second)
			if got := h.elapsed(); got != c.want {
				t.Errorf("%s: the hang lasted %s, want %s", name, got, c.want)
			}
		})
	}
}
