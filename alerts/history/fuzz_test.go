package history_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/historydoc"
	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/historytest"
	"github.com/thumper/thumper/test/rig"
)

func FuzzSchedule(f *testing.F) {
	for _, seed := range []string{"0 9 * * mon", "30 2 * * *", "*/15 1-3 1,15 mar,oct ?", "@monthly", "0 0 30 2 *"} {
		f.Add(seed, uint16(0), uint8(1))
	}
	var zones []*time.Location
	// The clocks of the last two change by half an hour, and at midnight.
	for _, name := range []string{"UTC", "Europe/Berlin", "Australia/Lord_Howe", "America/Santiago"} {
		zones = append(zones, rig.Must(time.LoadLocation(name))(f))
	}
	f.Fuzz(func(t *testing.T, cron string, hours uint16, zone uint8) {
		s, err := history.ParseSchedule(model.Schedule{Cron: cron, Zone: zones[int(zone)%len(zones)]})
		if err != nil {
			return
		}
		now := monday.Add(time.Duration(hours) * time.Hour)
		from, to := s.LatestPeriod(now)
		if !from.Before(to) || to.After(now) || !s.Next(from).Equal(to) || !s.Next(to).After(now) {
			t.Errorf("%s at %s: the latest period is from %s to %s, and the next ends at %s", s, now, from, to, s.Next(to))
		}
	})
}

func FuzzADamagedRecordIsNamedInTheError(f *testing.F) {
	e := newEnv(f, &historytest.Store{})
	e.contracts = []model.ContractState{{ContractID: model.ContractID{Owner: "pay", Name: "pay.*"}, Kept: 1}}
	e.queue("pay.charge")
	e.notify("pay", true)
	e.episode(finding(model.Backlog, "pay.charge", 5), time.Minute)
	e.set(finding(model.Wait, "pay.refund", 9))
	e.run(time.Minute)
	var keys []string
	records := store.Records{}
	rig.Check(f, e.store.Scan(f.Context(), store.Prefix(""), func(key string, value []byte) bool {
		f.Add(uint8(len(keys)), value)
		keys, records[key] = append(keys, key), value
		return true
	}))
	f.Fuzz(func(t *testing.T, index uint8, record []byte) {
		key, damaged, ctx := keys[int(index)%len(keys)], &historytest.Store{}, t.Context()
		for _, batch := range []store.Records{records, {key: record}} {
			rig.Check(t, damaged.Update(ctx, func(store.Getter) (store.Records, error) { return batch, nil }))
		}
		r, now := newEnv(t, damaged).Recorder, e.now.Add(time.Hour)
		page, listErr := r.Incidents(ctx, history.Query{Limit: 10})
		report, reportErr := r.Report(ctx, now, history.ReportQuery{Since: monday, Until: now, Clusters: []string{"prod"}})
		_, sentErr := r.Notifications(ctx, "pay", 10)
		for _, in := range page.Incidents {
			rig.Want(t, "the timeline has a text", historydoc.Incident(in).Text() != "", true)
		}
		if reportErr == nil {
			rig.Want(t, "the report has a text", historydoc.Report(report, 10).Text() != "", true)
		}
		for _, err := range []error{listErr, reportErr, sentErr, r.Flush(ctx, now), r.Tidy(ctx, now.Add(100*day))} {
			names := func(part string) bool { return strings.Contains(err.Error(), part) }
			if err != nil && !slices.ContainsFunc([]string{`record "`, "upgrade Thumper"}, names) {
				t.Errorf("%s: %v", key, err)
			}
		}
	})
}
