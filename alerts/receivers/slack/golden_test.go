package slack_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/topology"
)

func with[T any](value T, change func(*T)) T {
	change(&value)
	return value
}

func deadLetters(queue string) model.Incident {
	in := rig.Incident(queue, began)
	in.Severity = model.Warning
	f := &in.Findings[0]
	f.Rule, f.Queue, f.Severity = model.DeadLetters, queue+".dlq", model.Warning
	f.Summary = f.Queue + " holds 3 dead letters"
	f.Cause, f.Fix, f.Command = "A consumer rejected them.", "Inspect them, then replay.", "thumper dlq inspect "+f.Queue
	f.Value, f.Peak, f.Limit, f.Trend = 3, 3, model.Some(0.0), nil
	return in
}

func lost(queue string) model.Incident {
	in := rig.Incident(queue, began)
	f := &in.Findings[0]
	f.Rule, f.Part, f.Summary = model.MessagesLost, "purged", "lost 492 messages at 14:02 UTC, by a purge"
	f.Cause, f.Fix, f.Command = "Somebody purged the queue.", "Publish them again from their source.", ""
	f.Value, f.Peak, f.Limit, f.Trend = 492, 492, model.Some(0.0), nil
	return in
}

// endedWith closes an incident of one finding, as the tracker would.
func endedWith(in model.Incident, outcome model.Outcome) model.Incident {
	in.Findings[0].End(now, outcome)
	in.Closed, in.Outcome = now, model.OutcomeOf(in.Findings)
	return in
}

func restartNotice() model.Incident {
	subject := model.Subject{Kind: model.ClusterSubject, Cluster: "prod", Name: "prod restart"}
	finding := model.Finding{
		Rule: model.Restarted, Subject: subject, Owner: "platform", Severity: model.Info,
		Summary: "rabbit@rmq-1 restarted at 14:02 UTC; 2 queues lost 400 messages",
		Fix:     "If that was not planned, read the log of the node.",
	}
	return model.Incident{
		Subject: subject, Severity: model.Info, Owners: []string{"platform"}, Since: began,
		Findings: []model.TrackedFinding{{Finding: finding}},
	}
}

func memoryAlarm() model.Incident {
	node := model.Subject{Kind: model.NodeSubject, Cluster: "prod", Name: "rabbit@rmq-1"}
	finding := model.Finding{
		Rule: model.MemoryAlarm, Subject: node, Node: node.Name, Owner: "platform", Severity: model.Critical,
		Summary: "rabbit@rmq-1 blocks all publishers", Fix: "Drain the deepest queues.",
		Value: 5 << 30, Limit: model.Some[float64](4 << 30), Unit: model.Bytes,
	}
	return model.Incident{
		Subject: node, Severity: model.Critical, Owners: []string{"platform"}, Since: began,
		Findings: []model.TrackedFinding{{Finding: finding}},
		Symptoms: []model.Subject{many(2)[0].Subject, many(2)[1].Subject},
	}
}

func examples() map[string]notify.Post {
	mention := func(p *notify.Post) { p.Mention = true }
	edit := func(was notify.Kind, incidents ...model.Incident) notify.Post {
		return with(postOf(notify.Refreshed, incidents...), func(p *notify.Post) { p.Began = was })
	}
	recovered, deleted := rig.Ended(orders(), now, model.Recovered), rig.Ended(deadLetters("refunds"), now, model.Deleted)
	withNote := func(kind notify.Kind, note string) notify.Post {
		return with(postOf(kind, orders()), func(p *notify.Post) { p.Note = note })
	}
	acknowledged, silenced, unknown, twoRules := orders(), orders(), orders(), orders()
	acknowledged.Acknowledged = &model.Acknowledgement{By: "oncall (UONCALL)", At: now}
	silenced.SilencedBy = &model.Silence{By: "oncall (UONCALL)", Reason: "backfill", Ends: now.Add(time.Hour)}
	acknowledgedCause, silencedCause := memoryAlarm(), memoryAlarm()
	acknowledgedCause.Acknowledged, silencedCause.SilencedBy = acknowledged.Acknowledged, silenced.SilencedBy
	unknown.Findings[0].Unknown = true
	twoRules.Findings = append(twoRules.Findings, deadLetters("orders.created").Findings...)
	fallback := withNote(notify.Opened, "Sent here because #payments is archived.")
	ruleAdded := postOf(notify.RuleAdded, twoRules)
	fallback.Owner, ruleAdded.Rules = "platform", model.Rules(model.DeadLetters)
	audit := func(rule model.Rule, queue, summary, fix string) *model.Finding {
		subject := rig.Incident(queue, began).Subject
		return &model.Finding{Rule: rule, Subject: subject, Vhost: "/", Queue: queue, Summary: summary, Fix: fix}
	}
	purged := endedWith(lost("orders.created"), model.Outcome{})
	discarded := endedWith(deadLetters("invoices"), model.Outcome{Ending: model.Discarded, MessageCount: 3})
	replayed := endedWith(deadLetters("refunds"), model.Outcome{Ending: model.Replayed, MessageCount: 3})
	expiry := model.Outcome{
		Ending: model.Lost, MessageCount: 12_400,
		LossCauses: map[model.LossCause]int64{model.LostByExpiry: 400, model.LostByPurge: 12_000},
	}
	expired, partlyEnded := endedWith(orders(), expiry), deadLetters("orders.created")
	partlyEnded.Findings = append(partlyEnded.Findings, expired.Findings...)
	lostAgain := with(postOf(notify.Worsened, lost("orders.created")), func(p *notify.Post) {
		p.Note = "More messages were lost: 492 messages in all, up from 92 messages at the last notification."
	})
	return map[string]notify.Post{
		"opened-lost":        with(postOf(notify.Opened, lost("orders.created")), mention),
		"worsened-lost":      lostAgain,
		"edited-lost":        edit(notify.Opened, purged),
		"edited-partly-lost": edit(notify.Opened, partlyEnded),
		"resolved-lost":      postOf(notify.Resolved, expired),
		"resolved-discarded": postOf(notify.Resolved, discarded),
		"resolved-replayed":  postOf(notify.Resolved, replayed),
		"resolved-mixed":     postOf(notify.Resolved, recovered, replayed, discarded, purged),
		"digest-lost":        postOf(notify.Digest, append(many(9), lost("emails"), purged, discarded)...),
		"notice":             postOf(notify.Opened, restartNotice()),
		"edited-notice":      edit(notify.Opened, rig.Ended(restartNotice(), now, model.Recovered)),
		"opened":             with(postOf(notify.Opened, orders()), mention),
		"opened-two-rules":   postOf(notify.Opened, twoRules),
		"opened-symptoms":    postOf(notify.Opened, memoryAlarm()),
		"opened-drill":       postOf(notify.Opened, deadLetters(topology.DrillQueue("k3", "work", "payments"))),
		"opened-fallback":    fallback,
		"missed":             postOf(notify.Missed, recovered),
		"digest":             with(postOf(notify.Digest, deadLetters("invoices"), deleted, many(2)[0], many(2)[1]), mention),
		"digest-large":       postOf(notify.Digest, append(many(5000), deadLetters("invoices"), deleted)...),
		"affected":           affected(notify.Affected, memoryAlarm()),
		"affected-reminder":  with(affected(notify.Reminder, memoryAlarm()), mention),
		"affected-acked":     affected(notify.Acknowledged, acknowledgedCause),
		"affected-silenced":  affected(notify.Silenced, silencedCause),
		"affected-resolved":  affected(notify.Resolved, rig.Ended(memoryAlarm(), now, model.Recovered)),
		"affected-no-longer": affected(notify.Resolved, memoryAlarm()),
		"affected-escalated": with(affected(notify.Escalated, memoryAlarm()), func(p *notify.Post) {
			p.Owner, p.Mention, p.Note = "managers", true, "Nobody in payments has acknowledged this."
		}),
		"left-open": with(postOf(notify.LeftOpen, orders(), deleted, memoryAlarm()), func(p *notify.Post) {
			p.Owner, p.Note = "platform", "The PagerDuty receiver of payments was removed while Thumper was not running."
		}),
		"escalated":           with(withNote(notify.Escalated, "Nobody in payments has acknowledged this."), mention),
		"first-start":         postOf(notify.FirstStart, append(many(12), deadLetters("invoices"))...),
		"standing":            postOf(notify.Standing, deadLetters("invoices"), deadLetters("refunds")),
		"report":              reportPost("payments", "orders"),
		"trial":               postOf(notify.Trial),
		"edited-acknowledged": edit(notify.Opened, acknowledged),
		"edited-silenced":     edit(notify.Opened, silenced),
		"edited-unknown":      edit(notify.Opened, unknown),
		"edited-resolved":     edit(notify.Opened, recovered),
		"edited-deleted":      edit(notify.Opened, deleted),
		"edited-digest":       edit(notify.Digest, acknowledged, rig.Ended(deadLetters("invoices"), now, model.Recovered)),
		"rule-added":          ruleAdded,
		"worsened":            with(withNote(notify.Worsened, "It is now critical."), mention),
		"reminder":            with(postOf(notify.Reminder, orders()), mention),
		"acknowledged":        postOf(notify.Acknowledged, acknowledged),
		"silenced":            postOf(notify.Silenced, silenced),
		"resolved":            postOf(notify.Resolved, recovered),
		"resolved-unwatched":  postOf(notify.Resolved, rig.Ended(orders(), now, model.Unwatched)),
		"resolved-several":    postOf(notify.Resolved, recovered, deleted),
		"reopened":            postOf(notify.Reopened, orders()),
		"audit": with(postOf(notify.AuditDigest), func(p *notify.Post) {
			p.Fixed, p.Audit = 1, []*model.Finding{
				audit(model.AutoAck, "invoices", "a consumer takes messages without acknowledging them",
					"Acknowledge after the work is done."),
				audit(model.NoDeadLetterPath, "refunds", "its dead-letter exchange refunds.dlx does not exist",
					"Declare refunds.dlx and bind a queue."),
			}
			p.Audit = append(p.Audit, droppingDLQs(8)...)
		}),
	}
}

func shown(heading string, m fakeslack.Message) string {
	return fmt.Sprintf("--- %s\nnotification: %s\nnotifies: %v\n\n%s\n\n", heading, m.Text, m.Notifies, m.Shown)
}

func TestEachKindOfMessage(t *testing.T) {
	missing := slices.Concat(startingKinds, replyKinds, []notify.Kind{notify.Refreshed})
	for name, post := range examples() {
		missing = slices.DeleteFunc(missing, func(kind notify.Kind) bool { return kind == post.Kind })
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			var got string
			switch {
			case post.Kind == notify.Refreshed:
				got = shown("edited in place", w.followUp(post))
			case slices.Contains(replyKinds, post.Kind):
				got = shown("in the thread", w.followUp(post)) + shown("by webhook", w.send(w.webhook, post))
			default:
				got = shown("in the channel", w.send(w.channel, post))
			}
			rig.Golden(t, "testdata/"+name+".txt", got+"--- in the log\n"+render.Text(links, post)+"\n")
		})
	}
	if len(missing) > 0 {
		t.Errorf("no golden file for %v", missing)
	}
}

// The file can be pasted into Slack's Block Kit Builder.
func TestBlocksOfAnIncident(t *testing.T) {
	w := newWorkspace(t)
	var indented bytes.Buffer
	blocks := w.send(w.channel, examples()["opened"]).Blocks
	rig.Check(t, json.Indent(&indented, []byte(`{"blocks":`+blocks+"}\n"), "", "  "))
	rig.Golden(t, "testdata/opened.json", indented.String())
}
