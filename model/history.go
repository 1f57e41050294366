package model

import "time"

// HistoryLimits say how much of the history is kept. The oldest entries go first.
type HistoryLimits struct {
	Retention time.Duration
	MaxBytes  int64
}

// Schedule is when a report is posted. The zero value is never.
type Schedule struct {
	// Cron has the five fields of a crontab line, or a name such as @weekly.
	Cron string
	Zone *time.Location
}
