package management

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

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
