package slack_test

import (
	"strings"
	"testing"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

// reportPost has 1,000 contracts, and the name in every place that holds users' text.
func reportPost(owner, name string) notify.Post {
	shares := history.Shares{Kept: 0.97, Broken: 0.0299, Unjudged: 0.0001}
	o := history.OwnerReport{
		Owner: owner, Previous: &history.Figures{Incidents: 1, Lost: 7}, StillOpen: 1,
		Figures: history.Figures{
			Incidents: 3, Critical: 2, Warning: 1, Notifications: 9, Mentions: 2, DeadLettered: 1200, Time: &shares,
			TimeToResolve: history.Times{Count: 2, Median: 600, Longest: 900},
		},
		Noisiest: &history.Noisiest{Subject: named(name).Subject, Rule: "backlog", Incidents: 2, Setting: "max_ready: 16000"},
	}
	for range 1000 {
		o.Contracts = append(o.Contracts, history.ContractReport{Cluster: name, Name: name, Shares: shares})
	}
	post := postOf(notify.Report)
	post.Report = &history.Report{Since: began.AddDate(0, 0, -7), Until: began, Owners: []history.OwnerReport{o}}
	return post
}

func TestAReportFitsAndMentionsNobody(t *testing.T) {
	w := newWorkspace(t)
	for _, name := range append([]string{apitest.AwkwardName}, hostileNames...) {
		for _, sender := range []notify.Sender{w.channel, w.webhook} {
			m := w.send(sender, reportPost(name, name))
			if len(m.Notifies) > 0 || len(m.Markup) > 0 || len(m.Links) != 1 || strings.Contains(m.Blocks, `"button"`) {
				t.Fatalf("with %q, it notifies %v, formats %q, links to %v or has a button", name, m.Notifies, m.Markup, m.Links)
			}
			rig.WantText(t, m.Links[0], links.External+"/report?")
			rig.WantText(t, m.Shown, "And 995 more contracts")
			rig.Want(t, "contracts listed", strings.Count(m.Shown, "kept 97%, broken"), 5)
		}
	}
}

func TestEveryMessageAboutAnIncidentLinksToItsTimeline(t *testing.T) {
	for _, n := range []int{1, 3} {
		incidents := many(n)
		for i := range incidents {
			incidents[i].ID = model.NewIncidentID(incidents[i].Subject, began)
		}
		for _, kind := range append([]notify.Kind{notify.Opened, notify.Digest, notify.Affected}, replyKinds...) {
			m := newWorkspace(t).followUp(postOf(kind, incidents...))
			for _, in := range incidents {
				rig.WantText(t, string(kind)+" "+strings.Join(m.Links, " "), links.External+"/incident?id="+in.ID)
			}
		}
	}
}
