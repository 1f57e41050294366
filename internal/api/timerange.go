package api

import (
	"strings"
	"time"

	prommodel "github.com/prometheus/common/model"
)

const (
	maxYearsBack = 20
	// maxClockSkew is how far ahead the clock of a client may be.
	maxClockSkew = time.Minute
)

// parseTime reads a duration back from now, a date in UTC, or an RFC 3339 time.
func parseTime(key, value string, now time.Time) (time.Time, error) {
	// A + that is not escaped in a URL arrives as a space.
	at, err := time.Parse(time.RFC3339, strings.ReplaceAll(value, " ", "+"))
	if err != nil {
		at, err = time.Parse(time.DateOnly, value)
	}
	if back, durationErr := prommodel.ParseDuration(value); durationErr == nil {
		at, err = now.Add(-time.Duration(back)), nil
	}
	switch {
	case err != nil:
		return at, invalid("%s must be a duration back from now (7d, 90m), a date (2006-01-02) "+
			"or a time (2006-01-02T15:04:05Z), not %q", key, value)
	case at.After(now.Add(maxClockSkew)):
		return at, invalid("%s is in the future: it is now %s", key, now.UTC().Format(time.RFC3339))
	case at.Before(now.AddDate(-maxYearsBack, 0, 0)):
		return at, invalid("%s is more than %d years ago", key, maxYearsBack)
	}
	return at, nil
}

func (f *Filter) checkRange(now time.Time) error {
	since := f.Since.UTC().Format(time.RFC3339)
	switch {
	case !f.Until.IsZero() && !f.Since.Before(f.Until):
		return invalid("since (%s) must be before until (%s)", since, f.Until.UTC().Format(time.RFC3339))
	case !f.Since.Before(now):
		return invalid("since (%s) must be in the past", since)
	}
	return nil
}
