package model

import "testing"

func TestSettingsTellDelayedMessagesFromHeldDeadLetters(t *testing.T) {
	none, five := Some[int64](0), Some[int64](5)
	for settings, want := range map[Settings][2]Count{
		{DelayedRetry: "all"}:                                      {five, none},
		{DeadLetterStrategy: "at-least-once"}:                      {none, five},
		{DeadLetterStrategy: "at-least-once", DelayedRetry: "all"}: {five, {}},
	} {
		stats := QueueStats{Delayed: five}
		stats.SplitDelayed(&settings)
		if got := [2]Count{stats.Delayed, stats.HeldDeadLetters}; got != want {
			t.Errorf("%+v: delayed and held are %v, want %v", settings, got, want)
		}
	}
}
