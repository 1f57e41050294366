package render

import (
	"cmp"
	"slices"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const maxTitleSize = maxMessageSize / 8

// Options say where a message is shown.
type Options struct {
	Links model.Links
	// InThread means that the incident's first message is shown just above, so a reply has only one link.
	InThread bool
	// ThreadURL leads to the incident's first message, from a reply that is shown outside its thread.
	ThreadURL string
	// Reserved is the size of what the receiver adds, such as mentions and buttons.
	Reserved int
}

// composer writes the Message of one post.
type composer struct {
	Message
	Options
	post notify.Post
}

// heading is the icon and the first words of a title. An empty icon stands for that of the incidents.
type heading struct{ icon, text string }

var replyHeadings = map[notify.Kind]heading{
	notify.RuleAdded:    {"", "New breach"},
	notify.Worsened:     {"", "Worse"},
	notify.Reopened:     {"", "Reopened"},
	notify.Reminder:     {"⏰", "Still open"},
	notify.Acknowledged: {"👀", "Acknowledged"},
	notify.Silenced:     {"🔕", "Silenced"},
	notify.Resolved:     {}, // it depends on how the incidents ended
}

// IsReply reports whether posts of that kind are replies to an earlier message.
func IsReply(kind notify.Kind) bool {
	_, ok := replyHeadings[kind]
	return ok
}

// MessageKind is the kind of message that the post shows. An edit keeps the kind of the original message.
func MessageKind(post notify.Post) notify.Kind {
	if post.Kind == notify.Refreshed {
		return post.Began
	}
	return post.Kind
}

// Text is the post's message as plain text.
func Text(links model.Links, post notify.Post) string {
	return Compose(post, Options{Links: links}).String()
}

// PublicText is Text for the history, which anyone who reaches the page can read.
func PublicText(links model.Links, post notify.Post) string {
	post.Incidents = slices.Clone(post.Incidents)
	for i := range post.Incidents {
		in := &post.Incidents[i]
		if slices.ContainsFunc(in.Findings, func(f model.TrackedFinding) bool { return len(f.MessageIDs) > 0 }) {
			in.Findings = slices.Clone(in.Findings)
			for n := range in.Findings {
				in.Findings[n].MessageIDs = nil
			}
		}
	}
	return Text(links, post)
}

// Compose writes the post's message.
func Compose(post notify.Post, options Options) *Message {
	c := &composer{Message: Message{free: maxMessageSize - options.Reserved}, Options: options, post: post}
	kind, incidents := MessageKind(post), post.Incidents
	switch {
	case kind == notify.Trial:
		c.trial()
	case kind == notify.AuditDigest:
		c.audit()
	case c.post.Report != nil:
		c.report()
	case len(incidents) == 0:
		c.title("ℹ️", "Nothing is left to report")
		c.addText(post.Note)
	case kind == notify.LeftOpen:
		c.leftOpen()
	case len(incidents) == 1 && incidents[0].Notice():
		c.notice(&incidents[0])
	case kind == notify.Affected || post.For != "":
		c.affected(kind, &incidents[0], incidents[1:])
	case IsReply(post.Kind):
		c.reply()
	case len(incidents) > 1 || kind == notify.Digest || kind == notify.FirstStart || kind == notify.Standing:
		c.digest(kind)
	default:
		c.single(kind, &incidents[0])
	}
	return &c.Message
}

// title starts the message. It always fits, because it is first and its size is limited.
func (c *composer) title(icon, text string) {
	incidents := c.post.Incidents
	if len(incidents) > 0 && count(incidents, isDrill) == len(incidents) {
		text = drillPrefix + text
	}
	text = clipToSize(Phrase(text), maxTitleSize)
	c.Title = icon + " " + text
	title := Line{plain(icon + " "), bold(text)}
	if thread := link("Open the thread", c.ThreadURL); thread.URL != "" {
		title = append(title, plain(" · "), thread)
	}
	c.addParagraph(title...)
}

func (c *composer) trial() {
	c.title("👋", "Test message for "+c.post.Owner)
	c.Preview = "nothing is wrong"
	c.addLine(plain("Nothing is wrong. Thumper will post this owner's incidents here. Sent by "),
		Span{Text: "thumper test-alert", Code: true}, plain("."))
	c.addText(c.post.Note)
}

// single is the first message about one incident, or an edit of that message.
func (c *composer) single(kind notify.Kind, in *model.Incident) {
	prefix := ""
	switch {
	case kind == notify.Missed && !in.Open():
		prefix = "Opened and already closed: "
	case !in.Open():
		prefix = ending(in).text + ": "
	case kind == notify.Escalated:
		prefix = "Escalated: "
	}
	c.title(incidentIcon(in), prefix+headline(in))
	c.header(in)
	c.findings(in, in.Findings, in.Open())
	c.footer(in)
}

// notice tells of an event. It reads the same before and after its incident closes.
func (c *composer) notice(in *model.Incident) {
	c.title(incidentIcon(in), "Notice: "+headline(in))
	c.addText(c.post.Note)
	if f := &in.Findings[0]; c.evidence(in, f) {
		c.Preview = f.Summary
		c.advice(&f.Finding)
	}
	c.footer(in)
}

// reply reports a change to the incidents of an earlier message.
func (c *composer) reply() {
	kind, incidents := c.post.Kind, c.post.Incidents
	head := replyHeadings[kind]
	if kind == notify.Resolved {
		// They have ended for this owner, although the findings of another owner may still be open.
		incidents = slices.Clone(incidents)
		for i := range incidents {
			if incidents[i].Open() {
				incidents[i].Closed, incidents[i].Outcome = c.post.At, model.OutcomeOf(incidents[i].Findings)
			}
		}
		head = commonEnding(incidents)
	}
	icon := cmp.Or(head.icon, worstIcon(incidents))
	if len(incidents) > 1 {
		c.title(icon, head.text+": "+plural(len(incidents), "incident"))
		c.overview(incidents)
		return
	}
	in := &incidents[0]
	c.title(icon, head.text+": "+headline(in))
	c.header(in)
	switch kind {
	case notify.Acknowledged, notify.Silenced: // the header already shows these
	case notify.Resolved:
		c.findings(in, in.Findings, false)
		c.Preview = outcome(in)
	case notify.Reminder:
		c.addText("Open for " + display.Duration(c.post.At.Sub(in.FirstEvidence())) + ".")
		c.findings(in, in.Findings, !c.InThread)
	default:
		c.findings(in, findingsOf(in, c.post.Rules), true)
	}
	c.footer(in)
}

// digest is one message for many incidents.
func (c *composer) digest(kind notify.Kind) {
	incidents, owner := c.post.Incidents, c.post.Owner
	icon, text, explanation := worstIcon(incidents), plural(len(incidents), "incident")+" for "+owner, ""
	switch {
	case count(incidents, (*model.Incident).Open) == 0:
		head := commonEnding(incidents)
		icon, text = head.icon, head.text+": "+text
	case kind == notify.FirstStart:
		icon, text = "📋", "Found when Thumper started: "+text
		explanation = "These are older than Thumper's first start, so nobody is paged for them. " +
			"A new problem on the same queue will alert as usual."
	case kind == notify.Standing:
		icon, text = "📋", "Dead letters still waiting: "+plural(len(incidents), "queue")+" of "+owner
		explanation = "No more are arriving. Replay or discard them to remove them from this daily list."
	case kind == notify.Escalated:
		text = "Escalated: " + text
	}
	c.title(icon, text)
	c.addText(explanation)
	c.overview(incidents)
}
