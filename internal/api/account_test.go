package api_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/thumper/thumper/internal/api"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

func TestTheAccountAddsUp(t *testing.T) {
	fx := apitest.New()
	q := fx.AddQueue("q", "payments")
	q.Profile.Contract.MayLose = []model.LossCause{model.LostByExpiry}
	apitest.AddLoss(q, model.LostByPurge, 8, 25*time.Hour)
	apitest.AddLoss(q, model.LostByPurge, 492, time.Hour)
	apitest.AddLoss(q, model.LostByExpiry, 1, time.Minute)
	q.Account.Completed, q.Account.DeadLettered, q.Account.Losses.Unexplained = 1000, 20, 2
	fx.Report.Probed = map[model.QueueID]int64{q.Profile.ID: 77}

	d := apitest.GetJSON[api.QueueDetail](t, fx, "queue?name=q")
	want := &api.Account{
		Since: time.UnixMilli(q.Account.Since), In: model.Some[int64](1527), Completed: 1000, DeadLettered: 20, Lost: 501,
		LostByCause: map[model.LossCause]int64{model.LostByPurge: 500, model.LostByExpiry: 1},
		Unexplained: 2, Waiting: model.Some[int64](4),
	}
	if diff := cmp.Diff(want, d.Account); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if l := d.RecentLosses; len(l) != 2 || !l[0].Intended || l[1].Intended || l[1].Count != 492 {
		t.Errorf("got %+v", l)
	}
	page := fx.Get(t, "/queue?name=q")
	rig.WantText(t, page, "1,527", "500 by a purge", "492 messages lost by a purge", "at 11:00 UTC", "Unexplained")
	apitest.WantNoText(t, page, "Discarded", "no account", "incomplete", "breached")

	q.Unknown = model.Rules(model.MessagesLost)
	fx.Fire(q, model.MessagesLost)
	rig.WantText(t, fx.Get(t, "/queue?name=q"), `class="breached">≥ 501`, "incomplete")
}

func TestAQueueWithoutAnAccountSaysWhy(t *testing.T) {
	for reason, change := range map[string]func(*model.Report, *model.QueueReport){
		"A stream keeps":     func(_ *model.Report, q *model.QueueReport) { q.Profile.Type = model.Stream },
		"no counters":        func(_ *model.Report, q *model.QueueReport) { q.Stats.Counters.Known = false },
		"statistics are off": func(r *model.Report, q *model.QueueReport) { r.Broker.RatesOff, q.Account.Since = true, 0 },
		"Before RabbitMQ 4": func(r *model.Report, _ *model.QueueReport) {
			r.Plugin.InUse, r.Broker.Version.Major = true, 3
		},
	} {
		fx := apitest.New()
		q := fx.AddQueue("q", "payments")
		apitest.AddLoss(q, model.LostByPurge, 492, time.Hour)
		change(fx.Report, q)
		rig.WantText(t, fx.Get(t, "/api/v1/queue?name=q"), `"account":null`, reason)
		rig.WantText(t, fx.Get(t, "/queue?name=q"), "has no account", reason, "492 messages lost")
	}
}

func TestADeletedQueueShowsWhatItLost(t *testing.T) {
	fx := apitest.New()
	q := fx.AddQueue("q", "payments")
	apitest.AddLoss(q, model.LostByDeletion, 50, time.Minute)
	fx.Fire(q, model.MessagesLost)
	fx.Report.Queues, fx.Report.Deleted = nil, []*model.QueueReport{{Profile: q.Profile, Account: q.Account}}

	d := apitest.GetJSON[api.QueueDetail](t, fx, "queue?name=q")
	if !d.Deleted || !d.Account.In.Is(50) || d.Account.Lost != 50 || d.Incident == nil || len(d.Questions) > 0 {
		t.Errorf("got %+v", d)
	}
	page := fx.Get(t, "/queue?name=q")
	rig.WantText(t, page, "no longer exists", "50 messages lost by the deletion of the queue", "breaches messages-lost")
	apitest.WantNoText(t, page, "Contract", "Settings")
}
