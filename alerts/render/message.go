// Package render writes the text of each post, for all receivers. It does no I/O.
//
// Compose builds a Message: lines of styled text, within a size limit. Slack turns it into blocks,
// and the other receivers and the log use it as plain text.
package render

import (
	"regexp"
	"strings"
	"time"

	"github.com/thumper/thumper/display"
)

// Sizes are estimates in bytes of Slack's Block Kit JSON, because Slack has the lowest limit of all receivers.
// Slack does not document that limit, so maxMessageSize is below the 12,000 characters that it allows for Markdown.
const (
	maxMessageSize = 11_500
	BlockSize      = 150
	SpanSize       = 50
	dateSize       = 140

	maxParagraphs  = 45
	maxPhraseBytes = 700
	// A longer command is left out, because a shortened command could do something else.
	maxCommandBytes = 2000
)

// Message is the text of one post. It contains no markup.
type Message struct {
	// Title and Preview are the short form, for a notification on a phone. Title is also the first line.
	Title, Preview string
	Paragraphs     []Paragraph
	// free is the size that is left.
	free int
}

// Paragraph is some lines, and an optional shell command below them.
type Paragraph struct {
	Lines   []Line
	Command string
}

// Line is one line of a Message.
type Line []Span

// Span is a piece of text with at most one style.
type Span struct {
	Text       string
	Bold, Code bool
	URL        string
	// Time is set if Text is a time, so that a receiver can show it in the reader's time zone.
	Time time.Time
}

// Phrase makes text printable, and limits its length.
func Phrase(text string) string { return display.Clip(display.Printable(text), maxPhraseBytes) }

func plain(text string) Span { return Span{Text: Phrase(text)} }
func bold(text string) Span  { return Span{Text: Phrase(text), Bold: true} }
func date(at time.Time) Span { return Span{Text: at.UTC().Format("2 Jan 15:04:05 UTC"), Time: at} }

// String returns the message as plain text.
func (m *Message) String() string {
	var out strings.Builder
	for _, p := range m.Paragraphs {
		for _, line := range p.Lines {
			for _, span := range line {
				out.WriteString(span.Text)
				if span.URL != "" {
					out.WriteString(": " + span.URL)
				}
			}
			out.WriteString("\n")
		}
		if p.Command != "" {
			out.WriteString("  $ " + p.Command + "\n")
		}
	}
	return strings.TrimSuffix(out.String(), "\n")
}

var mentionPrefix = regexp.MustCompile(`^(?i:<[!@#]|@(?:here|channel|everyone))`)

// StartsLikeMention reports whether Slack could read the start of text as a mention.
// Such text is split into two spans, so it counts towards the size. text must not be empty.
func StartsLikeMention(text string) bool {
	return (text[0] == '<' || text[0] == '@') && mentionPrefix.MatchString(text)
}

// TextSize is an upper bound of the size that text adds to a message.
func TextSize(text string) int {
	size := len(text)
	for i := range len(text) {
		switch text[i] {
		case '<', '>', '&':
			size += len(`\u003c`) - 1
		case '"', '\\', '\n':
			size++
		}
		if StartsLikeMention(text[i:]) {
			size += SpanSize
		}
	}
	return size
}

// clipToSize shortens text until its TextSize is at most maxSize.
func clipToSize(text string, maxSize int) string {
	for TextSize(text) > maxSize {
		text = display.Clip(text, min(maxSize, len(text)*3/4))
	}
	return text
}

func (l Line) size() int {
	size := SpanSize // the line break
	for _, span := range l {
		if span.Time.IsZero() {
			size += SpanSize + TextSize(span.Text) + TextSize(span.URL)
		} else {
			size += dateSize
		}
	}
	return size
}

// take subtracts size from the free space, and reports whether there was enough.
func (m *Message) take(size int) bool {
	if size > m.free {
		return false
	}
	m.free -= size
	return true
}

// addParagraph starts a paragraph with one line, if it fits.
func (m *Message) addParagraph(spans ...Span) bool {
	if len(m.Paragraphs) >= maxParagraphs || !m.take(BlockSize+Line(spans).size()) {
		return false
	}
	m.Paragraphs = append(m.Paragraphs, Paragraph{Lines: []Line{spans}})
	return true
}

// addLine adds a line to the last paragraph, if it fits.
func (m *Message) addLine(spans ...Span) bool {
	if !m.take(Line(spans).size()) {
		return false
	}
	last := &m.Paragraphs[len(m.Paragraphs)-1]
	last.Lines = append(last.Lines, spans)
	return true
}

// addText adds a line of plain text, unless it is empty.
func (m *Message) addText(text string) bool { return text != "" && m.addLine(plain(text)) }

// addCommand ends the last paragraph with a command to copy, and reports whether it fit.
func (m *Message) addCommand(command string) bool {
	command = display.Printable(command)
	fits := command != "" && len(command) <= maxCommandBytes && m.take(BlockSize+TextSize(command))
	if fits {
		m.Paragraphs[len(m.Paragraphs)-1].Command = command
	}
	return fits
}

// reserve runs write with less free space, so that the lines after it still fit.
func (m *Message) reserve(size int, write func()) {
	size = min(max(size, 0), m.free)
	m.free -= size
	write()
	m.free += size
}
