// Package slack words each post, sends it to a channel or an incoming webhook,
// and listens for the buttons on it.
//
// A post is first composed as a message: lines of spans, within a size budget.
// Block Kit and plain text are two ways to write that one message down.
package slack

import (
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// Sizes are bytes of Block Kit JSON. Slack does not say where msg_blocks_too_long
// begins; the budget stays below the 12,000 characters that it allows for Markdown blocks.
const (
	budget        = 11_500
	mostBlocks    = 45
	blockCost     = 150
	spanCost      = 50
	dateCost      = 140
	longestPhrase = 700
	longestLink   = 2000
	// A command that is cut short could do something else, so a longer one is left out.
	longestCommand = 2000
)

// span is a run of literal text. At most one of the other fields is set.
type span struct {
	text    string
	bold    bool
	code    bool
	url     string
	at      time.Time
	mention string
}

type line []span

// paragraph is one block: some lines, and perhaps a command below them.
type paragraph struct {
	lines   []line
	command string
}

type message struct {
	links    model.Links
	post     notify.Post
	audience audience

	// headline and preview make the notification that a phone shows.
	headline, preview string
	paragraphs        []paragraph
	buttons           []button
	// room is what is left of the budget.
	room int
}

// audience is what the place that a message goes to can do with it.
type audience struct {
	mentions []string
	buttons  bool
	// inThread means that the reader has the incident's own message just above.
	inThread bool
}

func phrase(text string) string { return display.Clip(display.Printable(text), longestPhrase) }

func plain(text string) span  { return span{text: phrase(text)} }
func strong(text string) span { return span{text: phrase(text), bold: true} }
func code(text string) span   { return span{text: text, code: true} }

// date is shown in each reader's own time zone.
func date(at time.Time) span { return span{text: at.UTC().Format("2 Jan 15:04:05 UTC"), at: at} }

func (s span) cost() int {
	if !s.at.IsZero() {
		return dateCost
	}
	return spanCost + textCost(s.text) + textCost(s.url) + len(s.mention)
}

// textCost is the most that text adds to the JSON.
func textCost(text string) int {
	cost := len(text)
	for i := range len(text) {
		switch text[i] {
		case '<', '>', '&':
			cost += len(`\u003c`) - 1
		case '"', '\\', '\n':
			cost++
		}
		if breaksAfter(text, i) {
			cost += spanCost
		}
	}
	return cost
}

func (l line) cost() int {
	cost := spanCost // the line break
	for _, s := range l {
		cost += s.cost()
	}
	return cost
}

// spend takes cost from the budget, if there is that much.
func (m *message) spend(cost int) bool {
	if cost > m.room {
		return false
	}
	m.room -= cost
	return true
}

// start begins a paragraph. Like add, it does nothing if the line does not fit.
func (m *message) start(spans ...span) bool {
	if len(m.paragraphs) >= mostBlocks || !m.spend(blockCost+line(spans).cost()) {
		return false
	}
	m.paragraphs = append(m.paragraphs, paragraph{lines: []line{spans}})
	return true
}

// add puts a line at the end of the last paragraph.
func (m *message) add(spans ...span) bool {
	if !m.spend(line(spans).cost()) {
		return false
	}
	last := &m.paragraphs[len(m.paragraphs)-1]
	last.lines = append(last.lines, spans)
	return true
}

// addCommand closes the last paragraph with a command to copy.
func (m *message) addCommand(command string) {
	command = display.Printable(command)
	if command != "" && len(command) <= longestCommand && m.spend(blockCost+textCost(command)) {
		m.paragraphs[len(m.paragraphs)-1].command = command
	}
}

// keeping runs write with part of the budget held back for what must follow.
func (m *message) keeping(reserve int, write func()) {
	reserve = min(max(reserve, 0), m.room)
	m.room -= reserve
	write()
	m.room += reserve
}

// Describe is the post's message as plain text, for the log and the page.
func Describe(links model.Links, post notify.Post) string {
	var lines []string
	for _, p := range compose(links, post, audience{}).paragraphs {
		for _, l := range p.lines {
			lines = append(lines, l.String())
		}
		if p.command != "" {
			lines = append(lines, "  $ "+p.command)
		}
	}
	return strings.Join(lines, "\n")
}

func (l line) String() string {
	var out strings.Builder
	for _, s := range l {
		out.WriteString(s.text)
		if s.url != "" {
			out.WriteString(": " + s.url)
		}
	}
	return out.String()
}
