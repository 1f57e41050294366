package api_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/internal/api"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

// treeText writes a path as name(next)(next), with ! after a broken step.
func treeText(step *api.Step) string {
	text := step.Name
	if step.Broken != "" {
		text += "!"
	}
	for _, next := range step.Next {
		text += "(" + treeText(next) + ")"
	}
	return text
}

func TestPathShowsRetriesLossesAndBrokenSteps(t *testing.T) {
	fx := apitest.New()
	fx.AddAudit(fx.AddQueue("bare", "search"), model.NoDeadLetterPath)
	fx.AddQueue("no-finding", "search")
	brokenHop := model.Hop{Name: "nowhere", Broken: "the exchange does not exist"}
	fx.AddQueue("lost", "search").Profile.DeadLetterRoute.Hops = []model.Hop{brokenHop}
	fx.AddQueue("lazy", "search").Profile.Contract.DeadLetterQueues = []string{"{queue}_error"}
	fx.AddQueue("archive", "search").Profile.Contract.HoldsMessages = true
	work := fx.AddQueue("work", "search")
	retry := fx.AddDLQ(work, "work.retry")
	retry.Profile.Role = model.RetryRole
	retry.Profile.DeadLetterRoute.Hops = []model.Hop{{Name: "jobs"}, {Depth: 1, Name: "work", IsQueue: true}}
	work.Profile.DeadLetterQueues = []model.QueueID{fx.AddQueue("work.failed", "search").Profile.ID}
	labels := fx.AddQueue("labels", "search")
	consumedRetry := fx.AddDLQ(labels, "labels.retry").Profile
	consumedRetry.Role, consumedRetry.DeadLetterRoute.Reach = model.RetryRole, model.ReachUnset
	labels.Profile.DeadLetterQueues = []model.QueueID{fx.AddQueue("labels.failed", "search").Profile.ID}

	for name, want := range map[string]string{
		"labels":     "labels(dlx(labels.retry(labels.failed)))",
		"bare":       "bare(lost!)",
		"no-finding": "no-finding(lost)",
		"lazy":       "lazy(lazy_error)",
		"archive":    "archive(lost)",
		"lost":       "lost(nowhere!)",
		"work":       "work(dlx(work.retry(jobs(work))))(work.failed)",
		"work.retry": "work(dlx(work.retry(jobs(work))))(work.failed)",
	} {
		if got := treeText(apitest.GetJSON[api.QueueDetail](t, fx, "queue?name="+name).Path); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	rig.WantText(t, fx.Get(t, "/queue?name=lost"), `class="broken"`, "Broken: the exchange does not exist")
}

func TestDepthDoesNotAddAProbeToASweep(t *testing.T) {
	fx := apitest.New()
	q := fx.AddQueue("q", "search")
	// The sweep saw 300 unacknowledged messages. They were requeued before the probe.
	q.Stats.Unacked.Value = 300
	fx.Report.Probed = map[model.QueueID]int64{q.Profile.ID: 303}
	d := apitest.GetJSON[api.QueueDetail](t, fx, "queue?name=q")
	if !d.Depth.Is(303) || !d.Path.Depth.Is(303) {
		t.Errorf("the depth is %v, and %v in the path; want 303", d.Depth, d.Path.Depth)
	}
}

func TestPathMarksTheStepThatLostMessages(t *testing.T) {
	fx := apitest.New()
	withDLQ := func(name string) (q, dlq *model.QueueReport) {
		q = fx.AddQueue(name, "search")
		return q, fx.AddDLQ(q, name+".dlq")
	}
	for name, ago := range map[string]time.Duration{"full": time.Minute, "old": 25 * time.Hour} {
		q, _ := withDLQ(name)
		apitest.AddLoss(q, model.LostByOverflow, 40, ago)
		q.Account.Losses.Recent[0].FullDLQ = name + ".dlq"
	}
	for _, name := range []string{"ttl", "intended"} {
		_, dlq := withDLQ(name)
		apitest.AddLoss(dlq, model.LostByExpiry, 2, time.Minute)
		if name == "intended" {
			dlq.Profile.Contract.MayLose = []model.LossCause{model.LostByExpiry}
		}
	}
	purged, _ := withDLQ("purged")
	apitest.AddLoss(purged, model.LostByPurge, 5, time.Minute)
	apitest.AddLoss(fx.AddQueue("bare", "search"), model.LostByReject, 5, time.Minute)

	for name, want := range map[string]string{
		"full":     "full(dlx(full.dlq!))",
		"full.dlq": "full(dlx(full.dlq!))",
		"old":      "old(dlx(old.dlq))",
		"ttl":      "ttl(dlx(ttl.dlq!))",
		"intended": "intended(dlx(intended.dlq))",
		"purged":   "purged(dlx(purged.dlq))",
		"bare":     "bare(lost!)",
	} {
		if got := treeText(apitest.GetJSON[api.QueueDetail](t, fx, "queue?name="+name).Path); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	rig.WantText(t, fx.Get(t, "/queue?name=full"), "Broken: it dropped 40 messages in the last day")
}
