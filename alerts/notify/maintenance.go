package notify

import (
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"

	"github.com/thumper/thumper/model"
)

// maintenancePrefix starts the ID of a silence that is a maintenance window.
const maintenancePrefix = "maintenance:"

// windows returns the openings of a maintenance window that overlap the time from since to until.
func windows(m *model.Maintenance, since, until time.Time) (open []model.Silence) {
	zone := m.Zone
	if zone == nil {
		zone = time.UTC
	}
	year, month, today := until.In(zone).Date()
	for back := int((until.Sub(since)+m.Duration)/day) + 2; back >= 0; back-- {
		date := time.Date(year, month, today-back, 0, 0, 0, 0, time.UTC)
		if len(m.Days) > 0 && !slices.Contains(m.Days, date.Weekday()) {
			continue
		}
		starts := onWallClock(date.Add(m.Start), zone)
		if ends := starts.Add(m.Duration); !starts.After(until) && ends.After(since) {
			open = append(open, model.Silence{
				ID: maintenancePrefix + m.Name, Selector: m.Selector, Reason: "maintenance window " + m.Name, By: "config", Starts: starts, Ends: ends,
			})
		}
	}
	return open
}

// onWallClock returns when clocks in zone read what wall reads in UTC. A time
// that the change to summer time skips comes as much later as the clocks jumped.
func onWallClock(wall time.Time, zone *time.Location) time.Time {
	at := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), 0, zone)
	_, offset := at.Zone()
	return clock.Later(at, wall.Add(-time.Duration(offset)*time.Second).In(zone))
}
