package render

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	maxFailureGroups = 15
	maxReplayCounts  = 10
	maxErrorSize     = 300
	// deadLetterEndSize is reserved for the lines after a list.
	deadLetterEndSize = 4000
)

// DLQ is one owner's part of a dead-letter queue.
type DLQ struct {
	Owner, Cluster string
	model.QueueID
}

// Problem says why a job failed. It is a fixed text, because an error can quote a message's headers.
type Problem string

// The problems.
const (
	ActionsOff   Problem = "The cluster has no tools login in Thumper's config."
	NoSuchDLQ    Problem = "Thumper no longer watches this dead-letter queue for this owner."
	Busy         Problem = "Another job is using this queue, or Thumper runs too many jobs. Try again soon."
	UnsafeRead   Problem = "Thumper refused, because it cannot read or replay this queue safely. No message was touched."
	UnsafeTarget Problem = "Thumper refused, because the work queue could drop the messages. No message was touched."
	NoPermission Problem = "The broker refused Thumper's tools login, or that login lacks a permission."
	OldPreview   Problem = "The dry run is too old, or was already confirmed. Press Replay… for a new one."
	FailingAgain Problem = "The replay ended early, because the messages are failing again."
	Interrupted  Problem = "Thumper interrupted this, because it is shutting down or no longer handles the buttons."
	BrokerFailed Problem = "The broker could not be reached, or returned an error."
)

// Failures is what a dead-letter queue holds.
type Failures struct {
	Groups []FailureGroup
	// MoreErrors means that some errors are in no group's Error, because there were too many different ones.
	MoreErrors bool
	// Incomplete means that some messages could not be read.
	Incomplete bool
	// NotOwned counts the messages that the owner may not see.
	NotOwned int
	Problem  Problem
}

// FailureGroup counts the messages that failed in the same way. Only Error may hold text from a message.
type FailureGroup struct {
	// Source is "" if it is not a known queue.
	Source, Reason, Error string
	Count                 int
	Newest                time.Time
}

// Replay is what a replay did, or would do. It holds no text from a message.
type Replay struct {
	Moved, Left []ReplayCount
	// Remaining is how many messages the queue held at the end, or 0 if that is not known.
	Remaining int
	// Incomplete means that some messages could not be read.
	Incomplete bool
	Problem    Problem
}

// ReplayCount counts the messages that moved to Queue, or stayed for the reason Why.
type ReplayCount struct {
	Queue, Why string
	Count      int
}

// Total is how many messages moved, or would move.
func (r *Replay) Total() int { return sum(r.Moved) }

func sum(counts []ReplayCount) (total int) {
	for _, c := range counts {
		total += c.Count
	}
	return total
}

// DLQWriter writes the answers to the buttons of one dead-letter queue.
type DLQWriter struct {
	DLQ
	Links model.Links
}

func (w DLQWriter) start(icon, text string) *composer {
	const buttonsSize = 4 * BlockSize
	c := &composer{Message: Message{free: maxMessageSize - buttonsSize}}
	c.title(icon, text)
	c.addText("Owner " + shortName(w.Owner) + " · cluster " + shortName(w.Cluster) + " · vhost " + shortName(w.Vhost))
	return c
}

// seeDetails says where a token's holder sees what Slack does not show.
func (w DLQWriter) seeDetails(c *composer, what, verb string) {
	f := model.Finding{Subject: model.Subject{Cluster: w.Cluster}, Vhost: w.Vhost, Queue: w.Name, Actions: true}
	page := link(DeadLettersLink, display.DeadLettersURL(w.Links, &f))
	if page.URL != "" && c.addParagraph(plain("To see "+what+", open "), page, plain(".")) {
		return
	}
	if c.addParagraph(plain("To see " + what + ", open this queue on Thumper's page, or run:")) {
		c.addCommand(fmt.Sprintf("thumper dlq %s --cluster %s --vhost %s -- %s", verb,
			display.ShellQuote(w.Cluster), display.ShellQuote(w.Vhost), display.ShellQuote(w.Name)))
	}
}

func (w DLQWriter) problem(c *composer, p Problem, verb string) {
	c.addParagraph(plain(string(p)))
	if slices.Contains([]Problem{UnsafeRead, UnsafeTarget, NoPermission, BrokerFailed, FailingAgain}, p) {
		w.seeDetails(c, "the details", verb)
	}
}

// Reading is shown until the queue has been read.
func (w DLQWriter) Reading(by string) *Message {
	c := w.start("⏳", "Reading "+shortName(w.Name))
	c.addText("Asked by " + by + ".")
	return &c.Message
}

// Failures lists the largest groups. Without showErrors, groups that differ only in their error count as one.
func (w DLQWriter) Failures(f Failures, showErrors bool, by string, at time.Time) *Message {
	if f.Problem != "" {
		c := w.start("⚠️", "Cannot read "+shortName(w.Name))
		w.problem(c, f.Problem, "inspect")
		return &c.Message
	}
	groups, total, errorCount := mergeGroups(f.Groups, showErrors)
	c := w.start("🔎", plural(total, "dead letter")+" in "+shortName(w.Name))
	c.addLine(plain("Asked by "+by+", "), date(at))
	shown, rest := 0, total
	c.reserve(deadLetterEndSize, func() {
		for ; shown < min(len(groups), maxFailureGroups) && c.addParagraph(groups[shown].line()...); shown++ {
			rest -= groups[shown].Count
		}
	})
	if rest > 0 {
		c.addParagraph(plain("And " + number(rest) + " more in " + plural(len(groups)-shown, "other group") + "."))
	}
	if f.NotOwned > 0 {
		c.addParagraph(plain(display.NotOwned(f.NotOwned)))
	}
	if f.Incomplete {
		c.addParagraph(plain("Some messages could not be read, and are not counted."))
	}
	switch {
	case errorCount > 0 && !showErrors:
		count := plural(errorCount, "different error")
		if errorCount == 1 {
			count = "1 error"
		} else if f.MoreErrors {
			count = "more than " + count
		}
		c.addParagraph(plain("They have " + count + ". Error texts can hold customers' data, " +
			"so Slack shows them only in the channel of an owner with show_errors."))
		w.seeDetails(c, "the errors", "inspect")
	case total > 0:
		w.seeDetails(c, "the messages", "inspect")
	}
	return &c.Message
}

// mergeGroups also counts the messages and the different errors.
func mergeGroups(groups []FailureGroup, keepErrors bool) (merged []FailureGroup, total, errorCount int) {
	index, errorTexts := map[FailureGroup]int{}, map[string]bool{}
	for _, g := range groups {
		key := FailureGroup{Source: g.Source, Reason: g.Reason}
		if keepErrors {
			key.Error = g.Error
		}
		if g.Error != "" {
			errorTexts[g.Error] = true
		}
		i, ok := index[key]
		if !ok {
			i, index[key], merged = len(merged), len(merged), append(merged, key)
		}
		merged[i].Count, total = merged[i].Count+g.Count, total+g.Count
		if g.Newest.After(merged[i].Newest) {
			merged[i].Newest = g.Newest
		}
	}
	slices.SortStableFunc(merged, func(a, b FailureGroup) int { return b.Count - a.Count })
	return merged, total, len(errorTexts)
}

func (g FailureGroup) line() Line {
	line := Line{bold(number(g.Count)), plain(" from " + queueName(g.Source) + " · " + g.Reason)}
	if !g.Newest.IsZero() {
		line = append(line, plain(" · latest "), date(g.Newest))
	}
	if g.Error != "" {
		line = append(line, plain(" · "), Span{Text: clipToSize(Phrase(g.Error), maxErrorSize), Code: true})
	}
	return line
}

func queueName(name string) string { return cmp.Or(shortName(name), "an unknown queue") }

// DryRun says what a replay would do. status is its last line.
func (w DLQWriter) DryRun(r Replay, by, status string) *Message {
	if r.Problem != "" {
		c := w.start("⚠️", "Cannot replay "+shortName(w.Name))
		w.problem(c, r.Problem, "replay")
		return &c.Message
	}
	c := w.start("↩️", "Dry run: "+plural(r.Total(), "message")+" would be replayed from "+shortName(w.Name))
	c.addText("Asked by " + by + ".")
	c.replayCounts(r, "Would move", "Would stay")
	c.addParagraph(bold(status))
	return &c.Message
}

// Progress is a running replay of count messages, which has read some of the queue's messages.
// It states its time, because a Thumper that is killed cannot replace it.
func (w DLQWriter) Progress(at time.Time, count, read, depth int, by string) *Message {
	c := w.start("⏳", "Replaying "+plural(count, "message")+" from "+shortName(w.Name))
	c.addText("Confirmed by " + by + ".")
	if depth > 0 {
		c.addText("Read " + number(read) + " of the " + plural(depth, "message") + " in the queue.")
	}
	c.addParagraph(plain("Last updated "), date(at), plain(". If that is more than 5 minutes ago, Thumper has stopped "+
		"or cannot reach Slack. No message is lost. Press Replay… on the alert to see what is left."))
	return &c.Message
}

// Replayed is the result of a replay of count messages. stoppedBy is who pressed Stop, if that ended it.
func (w DLQWriter) Replayed(r Replay, count int, by, stoppedBy string) *Message {
	icon, amount := "✅", plural(count, "message")
	if r.Total() != count {
		icon, amount = "⚠️", number(r.Total())+" of "+amount
	}
	c := w.start(icon, "Replayed "+amount+" from "+shortName(w.Name))
	c.addText("Confirmed by " + by + ".")
	c.replayCounts(r, "Moved", "Stayed")
	switch {
	case stoppedBy != "":
		c.addParagraph(plain("Stopped by " + stoppedBy + "."))
	case r.Problem != "":
		w.problem(c, r.Problem, "replay")
	}
	if r.Remaining > 0 {
		c.addParagraph(plain("The queue still holds " + plural(r.Remaining, "message") + "."))
	}
	if r.Total() < count {
		c.addParagraph(plain("Thumper removed only the messages that it replayed. Press Replay… for a new dry run."))
	}
	return &c.Message
}

func (c *composer) replayCounts(r Replay, moved, stayed string) {
	c.reserve(deadLetterEndSize, func() {
		c.reserve(c.free/2, func() { c.countList(moved, r.Moved) })
		c.countList(stayed, r.Left)
	})
	if r.Incomplete {
		c.addParagraph(plain("Some messages could not be read, and stay in the queue."))
	}
}

func (c *composer) countList(heading string, counts []ReplayCount) {
	if len(counts) == 0 || !c.addParagraph(bold(heading), plain(" · "+number(sum(counts)))) {
		return
	}
	shown := 0
	c.reserve(restSize, func() {
		for shown < min(len(counts), maxReplayCounts) && c.addText(counts[shown].text()) {
			shown++
		}
	})
	if rest := sum(counts[shown:]); rest > 0 {
		c.addText("and " + number(rest) + " more")
	}
}

func (r ReplayCount) text() string {
	if r.Why == "" {
		return "• " + number(r.Count) + " to " + queueName(r.Queue)
	}
	return "• " + number(r.Count) + labeled(" for ", shortName(r.Queue)) + ": " + r.Why
}
