package historydoc

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/thumper/thumper/display"
)

// Markdown writes the document as GitHub Flavored Markdown. With an external URL, it ends with a link to its page.
func (d *Document) Markdown(externalURL string) string {
	blocks := []string{"# " + d.Title.markdown()}
	addLines := func(lines []Line) {
		for _, l := range lines {
			blocks = append(blocks, l.markdown())
		}
	}
	addLines(d.Intro)
	for _, s := range d.Sections {
		blocks = append(blocks, "## "+s.Heading.markdown())
		var items []string
		for _, f := range s.Facts {
			items = append(items, "- **"+f.Label+":** "+f.WithNote().markdown())
		}
		for _, e := range s.Entries {
			items = append(items, "- **"+timestamp(e.At)+"** "+e.Line.markdown())
		}
		if len(items) > 0 {
			blocks = append(blocks, strings.Join(items, "\n"))
		}
		addLines(s.Lines)
		if s.Table != nil {
			blocks = append(blocks, s.Table.markdown())
		}
		if s.Footnote != "" {
			addLines([]Line{line(s.Footnote)})
		}
	}
	if externalURL != "" {
		blocks = append(blocks, "[Open in Thumper](<"+externalURL+"/"+d.Path+">)")
	}
	return strings.Join(blocks, "\n\n") + "\n"
}

func (t *Table) markdown() string {
	rows := []string{"| " + strings.Join(t.Columns, " | ") + " |", "|---|" + strings.Repeat("--:|", len(t.Columns)-1)}
	for _, row := range t.Rows {
		// A pipe ends a cell even in a code span.
		name := strings.ReplaceAll(row.Name.markdown(), "|", `\|`)
		rows = append(rows, fmt.Sprintf("| %s | %s |", name, strings.Join(row.Values, " | ")))
	}
	return strings.Join(rows, "\n")
}

var (
	// markup matches in a word that could become a style, HTML, a link, a mention or an emoji.
	markup    = regexp.MustCompile("[\\\\`*_~\\[\\]|&@#$]|<\\D|<$|://|(?i:www\\.)|(?:^|\\D):[\\w+-]+:")
	backticks = regexp.MustCompile("`+")
)

// markdown puts every word that could be markup in a code span.
// A backslash is not enough, because GitHub looks for mentions and links after it has removed the escapes.
func (l Line) markdown() string {
	var out strings.Builder
	for _, span := range l {
		text := display.Printable(span.Text)
		if span.Code {
			out.WriteString(codeSpan(text))
			continue
		}
		words := strings.Split(text, " ")
		for i, word := range words {
			if markup.MatchString(word) {
				trimmed := strings.TrimRight(word, ".,;")
				words[i] = codeSpan(trimmed) + word[len(trimmed):]
			}
		}
		out.WriteString(strings.Join(words, " "))
	}
	return out.String()
}

func codeSpan(text string) string {
	if text == "" {
		return ""
	}
	fence := "`"
	for _, run := range backticks.FindAllString(text, -1) {
		fence = max(fence, run+"`")
	}
	// A parser removes one space from each end, unless there are only spaces.
	if strings.Trim(text, "` ") != text && strings.Trim(text, " ") != "" {
		text = " " + text + " "
	}
	return fence + text + fence
}
