// Package historydoc has the words of a report and of an incident's timeline. It builds a Document without markup,
// and writes that as text or Markdown. The pages and Slack show the same Document. It does no I/O.
package historydoc

import (
	"strings"
	"time"
)

// Document is a report, or the facts of one incident.
type Document struct {
	Title Line
	// Path is its page, relative to the root of Thumper's page.
	Path     string
	Intro    []Line
	Sections []Section
}

// Section shows its parts in the order of its fields. Each may be empty.
type Section struct {
	Heading Line
	Facts   []Fact
	Entries []Entry
	Lines   []Line
	Table   *Table
	// Footnote says what was left out.
	Footnote string
}

// Fact is one figure or name. Note gives details, and the change from the period before.
type Fact struct {
	Label string
	Value Line
	Note  string
}

// Entry is one step of a timeline.
type Entry struct {
	At time.Time
	// State is a severity, "ok" or "neutral". The page takes a color from it.
	State string
	Line  Line
}

// Table has a name in its first column, and numbers in the others.
type Table struct {
	Columns []string
	Rows    []Row
}

// Row is one row of a Table.
type Row struct {
	Name   Line
	Values []string
}

// Line is a sentence, or a part of one. Any of its spans may hold users' text.
type Line []Span

// Span is a piece of a Line.
type Span struct {
	Text string
	// Code marks a name or a setting.
	Code bool
	// Path is the page about it, relative to the root of Thumper's page.
	Path string
}

func plain(text string) Span { return Span{Text: text} }
func code(text string) Span  { return Span{Text: text, Code: true} }
func line(text string) Line  { return Line{plain(text)} }

// String returns the text without styles.
func (l Line) String() string {
	var out strings.Builder
	for _, span := range l {
		out.WriteString(span.Text)
	}
	return out.String()
}

// WithNote is the value, followed by the note in brackets.
func (f Fact) WithNote() Line {
	if f.Note == "" {
		return f.Value
	}
	return append(f.Value[:len(f.Value):len(f.Value)], plain(" ("+f.Note+")"))
}

func timestamp(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }
