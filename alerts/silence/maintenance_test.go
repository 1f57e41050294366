package silence

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/thumper/thumper/model"
)

func TestMaintenanceWindowsFollowTheWallClockThroughSummerTime(t *testing.T) {
	for _, c := range []struct {
		zone  string
		start time.Duration
		want  string
	}{
		{"Europe/Berlin", 4 * time.Hour, "2026-03-28T03:00:00Z"},
		{"Europe/Berlin", 4 * time.Hour, "2026-03-29T02:00:00Z"},
		{"Europe/Berlin", 4 * time.Hour, "2026-10-25T03:00:00Z"},
		// 02:30 is skipped on these nights, so the window opens at 03:30.
		{"Europe/Berlin", 150 * time.Minute, "2026-03-29T01:30:00Z"},
		{"America/New_York", 150 * time.Minute, "2026-03-08T07:30:00Z"},
		{"Pacific/Auckland", time.Hour, "2026-03-01T12:00:00Z"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		opens, err := time.Parse(time.RFC3339, c.want)
		if err != nil {
			t.Fatal(err)
		}
		m := &model.Maintenance{Start: c.start, Duration: time.Hour, Zone: zone}
		for offset, want := range map[time.Duration]int{-time.Second: 0, 0: 1, time.Hour - time.Second: 1, time.Hour: 0} {
			at := opens.Add(offset)
			if got := len(windowsBetween(m, at, at)); got != want {
				t.Errorf("%s at %s: %d windows are open, want %d", c.zone, at, got, want)
			}
		}
	}
}
