package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hbollon/go-edlib"
)

const (
	// maxProblems limits the report on a file that is not a config at all.
	maxProblems = 100
	// maxListedChoices limits the choices in one message.
	maxListedChoices = 30
	// A name is a typing error for a choice within minEdits edits, and one more for every charactersPerEdit.
	minEdits          = 1
	charactersPerEdit = 4
	// A name that contains a choice, or is part of one, counts as substringEdits, unless either is very short.
	substringEdits     = 2
	minSubstringLength = 4
)

// position is a line of a file. Without a line, it is a whole file, a variable or a flag.
type position struct {
	source string
	line   int
}

func (p position) String() string {
	if p.line == 0 {
		return p.source
	}
	return fmt.Sprintf("%s:%d", p.source, p.line)
}

type problem struct {
	position
	text string
}

// problems collects what is wrong, so that one run shows all of it.
type problems struct {
	list    []problem
	dropped int
}

func (p *problems) add(at position, format string, args ...any) {
	next := problem{at, fmt.Sprintf(format, args...)}
	switch {
	case p.full():
		p.dropped++
	case !slices.Contains(p.list, next): // a mistake in an anchor is found again at every alias
		p.list = append(p.list, next)
	}
}

func (p *problems) full() bool { return len(p.list) >= maxProblems }

// err has one line for each problem, sorted by position.
func (p *problems) err() error {
	slices.SortStableFunc(p.list, func(a, b problem) int {
		return cmp.Or(strings.Compare(a.source, b.source), cmp.Compare(a.line, b.line))
	})
	var lines []error
	for _, one := range p.list {
		lines = append(lines, errors.New(strings.TrimPrefix(one.String()+": "+one.text, ": ")))
	}
	if p.dropped > 0 {
		lines = append(lines, fmt.Errorf("and %d more", p.dropped))
	}
	return errors.Join(lines...)
}

// unknown reports a name that is not among the known ones.
// When the list is full, it skips the slow search for a similar name.
func (p *problems) unknown(at position, what, name string, known []string) {
	if p.full() {
		p.dropped++
		return
	}
	p.add(at, "unknown %s %s; %s", what, quote(name), suggest(name, known))
}

// quote shows the start of a value.
func quote(text string) string { return fmt.Sprintf("%.60q", text) }

// suggest names the nearest choice, or else lists the choices.
func suggest(name string, choices []string) string {
	similar := nearest(name, choices)
	switch {
	case similar != "":
		return fmt.Sprintf("did you mean %q?", similar)
	case len(choices) == 0:
		return "none is defined"
	case len(choices) == 1:
		return fmt.Sprintf("the only choice is %q", choices[0])
	case len(choices) > maxListedChoices:
		return "use one of: " + strings.Join(choices[:maxListedChoices], ", ") + ", …"
	}
	return "use one of: " + strings.Join(choices, ", ")
}

// nearest returns the choice that name is most probably a typing error for, or "".
func nearest(name string, choices []string) (best string) {
	// Only the start is compared, because the cost grows with the square of the length.
	normalize := func(text string) string { return strings.ToLower(strings.TrimSpace(fmt.Sprintf("%.100s", text))) }
	name = normalize(name)
	maxEdits := minEdits + len(name)/charactersPerEdit
	for _, choice := range choices {
		other := normalize(choice)
		edits := edlib.OSADamerauLevenshteinDistance(name, other)
		contained := strings.Contains(name, other) || startsWordOf(name, other)
		if contained && min(len(name), len(other)) >= minSubstringLength {
			edits = min(edits, substringEdits)
		}
		if edits <= maxEdits {
			best, maxEdits = choice, edits-1
		}
	}
	return best
}

// startsWordOf is true for "wait" and "max_wait", but not for "port" and "report".
func startsWordOf(part, name string) bool {
	return strings.Contains("-"+wordSeparators.Replace(name), "-"+wordSeparators.Replace(part))
}
