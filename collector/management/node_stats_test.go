package management

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestStatsIntervalFollowsTheUptime(t *testing.T) {
	for name, c := range map[string]struct {
		// uptimes are in seconds, from sweeps that are 20 s apart.
		uptimes []int
		want    int
	}{
		"one sweep":               {[]int{60}, 0},
		"before the first update": {[]int{60, 60, 60}, 40},
		"a slow timer":            {[]int{60, 60, 120, 120, 120, 180}, 60},
		"one long gap":            {[]int{60, 80, 300}, 20},
		"a restart":               {[]int{60, 120, 5, 25}, 20},
	} {
		timers, now := statsTimers{}, time.Now()
		for _, uptime := range c.uptimes {
			now = now.Add(20 * time.Second)
			timers.update([]model.Node{{Name: "a", Uptime: model.Some(time.Duration(uptime) * time.Second)}}, now)
		}
		if got := timers.interval(); got != time.Duration(c.want)*time.Second {
			t.Errorf("%s: got %s, want %d s", name, got, c.want)
		}
	}
}
