package api_test

import (
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/apitest"
)

func TestStatusIsOKOnlyWhenNothingIsWrongOrUnknown(t *testing.T) {
	problem := &model.Problem{Reason: "no access"}
	type fixture = *apitest.Fixture
	for name, c := range map[string]struct {
		ok, blind bool
		change    func(fixture)
	}{
		"nothing is wrong":      {true, false, func(fixture) {}},
		"an incident is open":   {false, false, func(fx fixture) { fx.Fire(fx.AddQueue("q", "search"), model.Wait) }},
		"the sweep fails":       {false, true, fixture.FailSweep},
		"nothing was tried yet": {false, true, func(fx fixture) { fx.Report = &model.Report{Cluster: "prod"} }},
		"a cluster has no report": {false, true, func(fx fixture) {
			fx.Conf.Clusters = append(fx.Conf.Clusters, model.Cluster{Name: "new"})
		}},
		"reports have stopped": {false, true, func(fx fixture) { fx.Now = apitest.Noon.Add(time.Hour) }},
		"a vhost is hidden":    {false, true, func(fx fixture) { fx.Report.Unseen = []model.Problem{*problem} }},
		"an app cannot be scraped": {false, true, func(fx fixture) {
			fx.Report.Sources = append(fx.Report.Sources, model.SourceStatus{App: "a", Problem: problem})
		}},
		"a limit is not judged": {false, false, func(fx fixture) {
			q := fx.AddQueue("q", "search")
			q.Unknown, q.Gap = model.Rules(model.Stalled), true
		}},
		"a rule only lacks history so far": {true, false, func(fx fixture) {
			fx.AddQueue("q", "search").Unknown = model.Rules(model.RetryStorm)
		}},
		"only an audit rule is unknown": {true, false, func(fx fixture) {
			fx.AddQueue("q", "search").Unknown = model.Rules(model.NoConfirms)
		}},
		"a queue without a contract is not judged": {true, false, func(fx fixture) {
			q := fx.AddQueue("q", "search")
			q.Unknown, q.Gap, q.Profile.HasContract = model.Rules(model.Stalled), true, false
		}},
		"the ledger is not saved": {false, false, func(fx fixture) { fx.Notifier.LedgerProblem = "disk full" }},
		"a receiver fails": {false, false, func(fx fixture) {
			fx.Notifier.Receivers = []model.ReceiverStatus{{Owner: "search", Problem: "archived"}}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			fx := apitest.New()
			c.change(fx)
			if got := apitest.GetJSON[wire.Status](t, fx, "status"); got.OK != c.ok || got.Blind != c.blind {
				t.Errorf("got %+v", got)
			}
			if green := strings.Contains(fx.Get(t, "/"), "headline ok"); green != c.ok {
				t.Errorf("the page is green: %v", green)
			}
		})
	}
}
