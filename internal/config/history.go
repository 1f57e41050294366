package config

import (
	"cmp"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/model"
)

const (
	minRetention   = time.Hour
	minHistorySize = humanize.MByte
)

func (l *loader) history(s historySection) model.HistoryLimits {
	if s.hasValue("retention") && s.Retention < minRetention {
		l.add(s.at("retention"), "retention: the history is kept for at least 1h; write days as in 90d")
	}
	return model.HistoryLimits{Retention: s.Retention, MaxBytes: s.MaxSize}
}

func parseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(strings.TrimSpace(text))
	if err != nil || size < minHistorySize || size > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, errors.New("write a size of at least 1MB with its unit, such as 500MB or 1.5GB")
	}
	return int64(size), nil
}

// parseSchedule returns "" for off.
func parseSchedule(text string) (string, error) {
	if isOff(text) {
		return "", nil
	}
	_, err := history.ParseSchedule(model.Schedule{Cron: text, Zone: time.UTC})
	return text, err
}

// schedule takes each key from the owner, or else from the top level.
func (l *loader) schedule(top, own reportSection) model.Schedule {
	cron := top.Schedule
	if own.isGiven("schedule") {
		cron = own.Schedule
	} else if own.isGiven("timezone") && !top.isGiven("schedule") {
		l.add(own.at("timezone"), "report: timezone needs a schedule, here or at the top level")
	}
	if cron == "" {
		return model.Schedule{}
	}
	return model.Schedule{Cron: cron, Zone: cmp.Or(own.Timezone, top.Timezone, time.UTC)}
}
