package silence

import (
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/model"
)

// maintenancePrefix starts the ID of a silence that is a maintenance window.
const maintenancePrefix = "maintenance:"

// IsMaintenance reports whether the silence with that ID is a maintenance window, which only the config can change.
func IsMaintenance(id string) bool { return strings.HasPrefix(id, maintenancePrefix) }

// windowsBetween returns a silence for each time that the window is open between since and until.
func windowsBetween(m *model.Maintenance, since, until time.Time) (open []model.Silence) {
	zone := m.Zone
	if zone == nil {
		zone = time.UTC
	}
	year, month, today := until.In(zone).Date()
	const marginDays = 2 // for rounding, and for a change to or from summer time
	for back := int((until.Sub(since)+m.Duration)/day) + marginDays; back >= 0; back-- {
		date := time.Date(year, month, today-back, 0, 0, 0, 0, time.UTC)
		if len(m.Days) > 0 && !slices.Contains(m.Days, date.Weekday()) {
			continue
		}
		starts := onWallClock(date.Add(m.Start), zone)
		if ends := starts.Add(m.Duration); !starts.After(until) && ends.After(since) {
			open = append(open, model.Silence{
				ID: maintenancePrefix + m.Name, Selector: m.Selector, Starts: starts, Ends: ends,
				Reason: "maintenance window " + m.Name, By: "config",
			})
		}
	}
	return open
}

// onWallClock returns the time at which clocks in zone show what wall shows in UTC.
// If the change to summer time skips that time, the result is later by the size of the change.
func onWallClock(wall time.Time, zone *time.Location) time.Time {
	at := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), 0, zone)
	_, offset := at.Zone()
	return clock.Later(at, wall.Add(-time.Duration(offset)*time.Second).In(zone))
}
