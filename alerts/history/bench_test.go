package history_test

import (
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/test/historytest"
	"github.com/thumper/thumper/test/rig"
)

// BenchmarkQueries has 100,000 incidents of 20 owners, and 1,000 contracts, all in the last 30 days.
func BenchmarkQueries(b *testing.B) {
	for name, open := range stores {
		b.Run(name, func(b *testing.B) {
			e := newEnv(b, open(b))
			e.now = monday.Add(30 * day)
			rig.Check(b, historytest.Fill(b.Context(), e.Recorder, monday, e.now, 100_000))
			_, size := e.contents()
			b.Logf("%d MB", size>>20)
			defer debug.SetGCPercent(debug.SetGCPercent(10)) // as in serve
			id := rig.Must(e.Incidents(b.Context(), history.Query{Limit: 1}))(b).Incidents[0].ID
			for name, q := range map[string]history.Query{
				"page": {}, "page of an owner and a rule": {Owner: "team7", Rule: "stalled"},
				"old page":                 {Until: monday.Add(time.Duration(rand.IntN(20)+1) * day)},
				"search without a match":   {Words: [][]string{{"", "nothing", ""}}},
				"search for a common word": {Words: [][]string{{"", "prod", ""}}},
			} {
				q.Limit = 50
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						rig.Must(e.Incidents(b.Context(), q))(b)
					}
				})
			}
			b.Run("incident", func(b *testing.B) {
				for b.Loop() {
					rig.Must(e.Incident(b.Context(), id))(b)
				}
			})
			for _, owner := range []string{"", "team7"} {
				b.Run(fmt.Sprint("report ", owner), func(b *testing.B) {
					for b.Loop() {
						rig.Must(e.Report(b.Context(), e.now, history.ReportQuery{Since: monday, Until: e.now, Owner: owner}))(b)
					}
				})
			}
		})
	}
}
