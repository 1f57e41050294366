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

func TestNumbersAreOldOnceNoUptimeChangesButNotAfterAGap(t *testing.T) {
	timers, now := statsTimers{}, time.Now()
	sweep := func(after, uptime time.Duration) error {
		now = now.Add(after)
		timers.update([]model.Node{{Name: "a", Uptime: model.Some(uptime)}}, now)
		return timers.checkFresh()
	}
	for i := range 5 {
		if err := sweep(defaultStatsInterval, time.Duration(i)*defaultStatsInterval); err != nil {
			t.Fatal(err)
		}
	}
	const last = 4 * defaultStatsInterval
	for i, after := range []time.Duration{time.Hour, defaultStatsInterval, defaultStatsInterval, defaultStatsInterval} {
		if err := sweep(after, last); (err != nil) != (i == 3) {
			t.Errorf("sweep %d with the same uptime gave %v", i+1, err)
		}
	}
	if err := sweep(defaultStatsInterval, time.Hour); err != nil {
		t.Errorf("a new uptime gave %v", err)
	}
}
func TestAnUptimeThatFallsAndThenStaysIsOldUnlessTheNodeHasRestarted(t *testing.T) {
	for stays, wantOld := range map[time.Duration]bool{time.Hour: true, time.Second: false} {
		timers, now := statsTimers{}, time.Now()
		sweep := func(uptime time.Duration) {
			now = now.Add(defaultStatsInterval)
			timers.update([]model.Node{{Name: "a", Uptime: model.Some(uptime)}}, now)
		}
		for i := range 4 {
			sweep(time.Hour + time.Duration(i)*defaultStatsInterval)
		}
		for range 5 {
			sweep(stays)
		}
		if old := timers.checkFresh() != nil; old != wantOld {
			t.Errorf("with the uptime at %s, old is %t", stays, old)
		}
	}
}
