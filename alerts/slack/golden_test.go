package slack_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts"
	"github.com/thumper/thumper/alerts/slack"
	"github.com/thumper/thumper/internal/rig"
	"github.com/thumper/thumper/internal/rig/fakeslack"
	"github.com/thumper/thumper/model"
)

func with[T any](value T, change func(*T)) T {
	change(&value)
	return value
}

func deadLetters(queue string) model.Incident {
	in := rig.Incident(queue, began)
	in.Severity = model.Warning
	f := &in.Findings[0]
	f.Rule, f.Queue, f.Severity, f.Summary = model.DeadLetters, queue+".dlq", model.Warning, queue+".dlq holds 3 dead letters"
	f.Cause, f.Fix, f.Command = "A consumer rejected them.", "Inspect them, then replay.", "thumper dlq inspect "+f.Queue
	f.Value, f.Peak, f.Limit, f.Trend = 3, 3, model.Some(0.0), nil
	return in
}

func memoryAlarm() model.Incident {
	node := model.Subject{Kind: model.NodeSubject, Cluster: "prod", Name: "rabbit@rmq-1"}
	finding := model.Finding{
		Rule: model.MemoryAlarm, Subject: node, Node: node.Name, Owner: "platform", Severity: model.Critical,
		Summary: "rabbit@rmq-1 blocks all publishers", Fix: "Drain the deepest queues.", Value: 5 << 30, Limit: model.Some[float64](4 << 30), Unit: model.Bytes,
	}
	return model.Incident{
		Subject: node, Severity: model.Critical, Owners: []string{"platform"}, Since: began, Findings: []model.Tracked{{Finding: finding}},
		Symptoms: []model.Subject{many(2)[0].Subject, many(2)[1].Subject},
	}
}

func examples() map[string]alerts.Post {
	mention := func(p *alerts.Post) { p.Mention = true }
	edit := func(was alerts.Kind, incidents ...model.Incident) alerts.Post {
		return with(postOf(alerts.Refreshed, incidents...), func(p *alerts.Post) { p.Began = was })
	}
	recovered, deleted := rig.Ended(orders(), now, model.Recovered), rig.Ended(deadLetters("refunds"), now, model.Deleted)
	taken := with(orders(), func(in *model.Incident) { in.Acknowledged = &model.Acknowledgement{By: "oncall (UONCALL)", At: now} })
	quiet := with(orders(), func(in *model.Incident) {
		in.SilencedBy = &model.Silence{By: "oncall (UONCALL)", Reason: "backfill", Ends: now.Add(time.Hour)}
	})
	twoRules := with(orders(), func(in *model.Incident) { in.Findings = append(in.Findings, deadLetters("orders.created").Findings...) })
	audit := func(rule model.Rule, queue, summary, fix string) *model.Finding {
		return &model.Finding{Rule: rule, Subject: rig.Incident(queue, began).Subject, Vhost: "/", Queue: queue, Summary: summary, Fix: fix}
	}
	return map[string]alerts.Post{
		"opened":              with(postOf(alerts.Opened, orders()), mention),
		"opened-two-rules":    postOf(alerts.Opened, twoRules),
		"opened-symptoms":     postOf(alerts.Opened, memoryAlarm()),
		"opened-drill":        postOf(alerts.Opened, deadLetters(model.DrillQueue("k3", "work", "payments"))),
		"opened-fallback":     with(postOf(alerts.Opened, orders()), func(p *alerts.Post) { p.Owner, p.Note = "platform", "Sent here because #payments is archived." }),
		"missed":              postOf(alerts.Missed, recovered),
		"digest":              with(postOf(alerts.Digest, deadLetters("invoices"), deleted, many(2)[0], many(2)[1]), mention),
		"digest-large":        postOf(alerts.Digest, append(many(5000), deadLetters("invoices"), deleted)...),
		"affected":            postOf(alerts.Affected, append([]model.Incident{memoryAlarm()}, many(2)...)...),
		"escalated":           with(postOf(alerts.Escalated, orders()), func(p *alerts.Post) { p.Mention, p.Note = true, "Nobody in payments has acknowledged this." }),
		"first-start":         postOf(alerts.FirstStart, append(many(12), deadLetters("invoices"))...),
		"standing":            postOf(alerts.Standing, deadLetters("invoices"), deadLetters("refunds")),
		"trial":               postOf(alerts.Trial),
		"edited-acknowledged": edit(alerts.Opened, taken),
		"edited-silenced":     edit(alerts.Opened, quiet),
		"edited-unknown":      edit(alerts.Opened, with(orders(), func(in *model.Incident) { in.Findings[0].Unknown = true })),
		"edited-resolved":     edit(alerts.Opened, recovered),
		"edited-deleted":      edit(alerts.Opened, deleted),
		"edited-digest":       edit(alerts.Digest, taken, rig.Ended(deadLetters("invoices"), now, model.Recovered)),
		"rule-added":          with(postOf(alerts.RuleAdded, twoRules), func(p *alerts.Post) { p.Rules = model.Rules(model.DeadLetters) }),
		"worsened":            with(postOf(alerts.Worsened, orders()), func(p *alerts.Post) { p.Mention, p.Note = true, "It is now critical." }),
		"reminder":            with(postOf(alerts.Reminder, orders()), mention),
		"acknowledged":        postOf(alerts.Acknowledged, taken),
		"silenced":            postOf(alerts.Silenced, quiet),
		"resolved":            postOf(alerts.Resolved, recovered),
		"resolved-unwatched":  postOf(alerts.Resolved, rig.Ended(orders(), now, model.Unwatched)),
		"resolved-several":    postOf(alerts.Resolved, recovered, deleted),
		"reopened":            postOf(alerts.Reopened, orders()),
		"audit": with(postOf(alerts.AuditDigest), func(p *alerts.Post) {
			p.Fixed, p.Audit = 1, []*model.Finding{
				audit(model.AutoAck, "invoices", "a consumer takes messages without acknowledging them", "Acknowledge after the work is done."),
				audit(model.NoDeadLetterPath, "refunds", "its dead-letter exchange refunds.dlx does not exist", "Declare refunds.dlx and bind a queue."),
			}
		}),
	}
}

func shown(heading string, m fakeslack.Message) string {
	return fmt.Sprintf("--- %s\nnotification: %s\nnotifies: %v\n\n%s\n\n", heading, m.Text, m.Notifies, m.Shown)
}

func TestEachKindOfMessage(t *testing.T) {
	missing := slices.Concat(startingKinds, replyKinds, []alerts.Kind{alerts.Refreshed})
	for name, post := range examples() {
		missing = slices.DeleteFunc(missing, func(kind alerts.Kind) bool { return kind == post.Kind })
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			var got string
			switch {
			case post.Kind == alerts.Refreshed:
				got = shown("edited in place", w.follow(post))
			case slices.Contains(replyKinds, post.Kind):
				got = shown("in the thread", w.follow(post)) + shown("by webhook", w.send(w.webhook, post))
			default:
				got = shown("in the channel", w.send(w.channel, post))
			}
			rig.Golden(t, "testdata/"+name+".txt", got+"--- in the log\n"+slack.Describe(links, post)+"\n")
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
	rig.Check(t, json.Indent(&indented, []byte(`{"blocks":`+w.send(w.channel, examples()["opened"]).Blocks+"}\n"), "", "  "))
	rig.Golden(t, "testdata/opened.json", indented.String())
}
