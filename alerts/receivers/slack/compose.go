package slack

import (
	"slices"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// compose words a post.
func compose(links model.Links, post notify.Post, to audience) *message {
	if !post.Mention || post.Kind == notify.Refreshed {
		to.mentions = nil
	}
	m := &message{links: links, post: post, audience: to, room: budget}
	kind := post.Kind
	if kind == notify.Refreshed {
		kind = post.Began
	}
	switch {
	case kind == notify.Trial:
		m.trial()
	case kind == notify.AuditDigest:
		m.audit()
	case len(post.Incidents) == 0:
		m.title("ℹ️", "Nothing is left to report")
		m.note()
	case kind == notify.Affected:
		m.affected(&post.Incidents[0], post.Incidents[1:])
	case isReply(post.Kind):
		m.followUp()
	case len(post.Incidents) > 1 || kind == notify.Digest || kind == notify.FirstStart || kind == notify.Standing:
		m.digest(kind)
	default:
		m.incident(kind, &post.Incidents[0])
	}
	return m
}

func isReply(kind notify.Kind) bool {
	return slices.Contains([]notify.Kind{
		notify.RuleAdded, notify.Worsened, notify.Reminder, notify.Acknowledged, notify.Silenced, notify.Resolved, notify.Reopened,
	}, kind)
}

// title opens the message. It always fits: mentions and phrases are bounded, and it comes first.
func (m *message) title(icon, words string) {
	incidents := m.post.Incidents
	if len(incidents) > 0 && !slices.ContainsFunc(incidents, func(i model.Incident) bool { return !i.Subject.Drill() }) {
		words = "[DRILL] " + words
	}
	words = within(phrase(words), budget/8)
	m.headline = icon + " " + words
	spans := line{plain(icon + " "), strong(words)}
	for _, id := range m.audience.mentions {
		spans = append(spans, plain(" "), span{mention: id})
	}
	m.start(spans...)
}

func (m *message) note() {
	if m.post.Note != "" {
		m.add(plain(m.post.Note))
	}
}

func (m *message) trial() {
	m.title("👋", "Trial message for "+m.post.Owner)
	m.preview = "nothing is wrong"
	m.add(plain("Nothing is wrong. Thumper will post this owner's incidents here. Sent by "), code("thumper test-alert"), plain("."))
	m.note()
	if m.audience.buttons {
		m.offer(button{action: trialAction, label: "Try the buttons", value: "trial"})
	}
}

// affected tells an owner that the cause is another's, so it has no buttons.
func (m *message) affected(cause *model.Incident, symptoms []model.Incident) {
	icon, words := "🔗", "Affected by "
	if !cause.Open() {
		icon, words = "✅", "No longer affected by "
	}
	m.title(icon, words+Name(cause.Subject)+ruleList(cause.Findings))
	m.context(cause)
	m.note()
	m.state(cause)
	if len(cause.Findings) > 0 {
		m.preview = cause.Findings[0].Summary
		m.evidence(cause, &cause.Findings[0])
	}
	m.keeping(footerCost, func() {
		if len(symptoms) > 0 {
			m.start(plain(display.Plural(int64(len(symptoms)), "incident") + " of " + m.post.Owner + " folded into it:"))
			m.roster(symptoms)
		}
	})
	m.footer(cause)
}
