package history

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/thumper/thumper/model"
)

// maxInterval is longer than any schedule's, even one for 29 February.
const maxInterval = 9 * 366 * day

// Schedule gives the times of a scheduled report.
type Schedule struct {
	cron gocron.Cron
	zone *time.Location
	name string
}

// ParseSchedule returns an error that says how to write the schedule.
func ParseSchedule(s model.Schedule) (*Schedule, error) {
	const hint = `write minute, hour, day of month, month and day of week, as in "0 9 * * mon"`
	text, cron := strings.Join(strings.Fields(s.Cron), " "), gocron.NewDefaultCron(false)
	switch {
	case strings.Contains(text, "TZ="):
		return nil, errors.New("give the zone as timezone, and not in the schedule")
	case strings.HasPrefix(text, "@every"):
		return nil, errors.New("@every has no fixed times; " + hint)
	}
	switch err := cron.IsValid(text, s.Zone, time.Now()); {
	case errors.Is(err, gocron.ErrCronJobInvalid):
		return nil, errors.New("no date matches this schedule")
	case err != nil:
		cause := strings.TrimSpace(strings.TrimPrefix(err.Error(), gocron.ErrCronJobParse.Error()))
		cause, _, _ = strings.Cut(cause, ": strconv.")
		return nil, fmt.Errorf("%s; %s", strings.Replace(cause, "failed to parse int from", "cannot read", 1), hint)
	}
	return &Schedule{cron: cron, zone: s.Zone, name: text + " " + s.Zone.String()}, nil
}

// String differs between schedules.
func (s *Schedule) String() string { return s.name }

// Next returns the first time after that one. When the clocks go back, a time of day that repeats counts once.
func (s *Schedule) Next(after time.Time) time.Time {
	next := s.cron.Next(after)
	onWall := func(t time.Time) string { return t.In(s.zone).Format(time.DateTime) }
	for !next.IsZero() && onWall(next) == onWall(next.Add(-time.Hour)) {
		next = s.cron.Next(next)
	}
	return next
}

// LatestPeriod returns the two latest times that are not after now.
func (s *Schedule) LatestPeriod(now time.Time) (from, to time.Time) {
	for back := time.Minute; from.IsZero() && back < 4*maxInterval; back *= 2 {
		to = time.Time{}
		for next := s.Next(now.Add(-back)); !next.IsZero() && !next.After(now); next = s.Next(next) {
			from, to = to, next
		}
	}
	return from, to
}
