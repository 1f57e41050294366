package history_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func TestAReportCoversTheTimeSinceTheOneBefore(t *testing.T) {
	berlin := rig.Must(time.LoadLocation("Europe/Berlin"))(t)
	for _, c := range []struct{ cron, now, want string }{
		{"0 9 * * mon", "2026-03-04 12:00", "2026-02-23 08:00 to 2026-03-02 08:00"},
		{" 0  9 * * MON ", "2026-03-30 07:00", "2026-03-23 08:00 to 2026-03-30 07:00"},
		{"0 9 * * mon-fri", "2026-03-02 08:00", "2026-02-27 08:00 to 2026-03-02 08:00"},
		{"@monthly", "2026-03-04 12:00", "2026-01-31 23:00 to 2026-02-28 23:00"},
		{"30 2 * * *", "2026-10-25 12:00", "2026-10-24 00:30 to 2026-10-25 00:30"}, // 02:30 comes twice
	} {
		const layout = "2006-01-02 15:04"
		s := rig.Must(history.ParseSchedule(model.Schedule{Cron: c.cron, Zone: berlin}))(t)
		from, to := s.LatestPeriod(rig.Must(time.Parse(layout, c.now))(t))
		rig.Want(t, c.cron, from.UTC().Format(layout)+" to "+to.UTC().Format(layout), c.want)
	}
}

func TestABadScheduleIsRefusedWithItsCause(t *testing.T) {
	for cron, want := range map[string]string{
		"weekly": "expected exactly 5 fields", "0 0 9 * * mon": "found 6", "0 25 * * *": "above maximum (23)",
		"0 9 * * monday": "cannot read monday; write", "0 9 30 2 *": "no date matches", "@every 1h": "no fixed times",
		"TZ=UTC": "timezone", "CRON_TZ=Europe/Berlin 0 9 * * *": "timezone",
	} {
		_, err := history.ParseSchedule(model.Schedule{Cron: cron, Zone: time.UTC})
		rig.WantText(t, fmt.Sprint(err), want)
	}
}
