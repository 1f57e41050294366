package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// mostProblems bounds the report on a file that is no config at all.
const mostProblems = 100

// position is a place in a file. Line 0 is the file as a whole.
type position struct {
	file string
	line int
}

func (p position) String() string {
	if p.line == 0 {
		return p.file
	}
	return fmt.Sprintf("%s:%d", p.file, p.line)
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
	switch next := (problem{at, fmt.Sprintf(format, args...)}); {
	case p.full():
		p.dropped++
	case !slices.Contains(p.list, next): // an anchor's mistake comes back with every alias
		p.list = append(p.list, next)
	}
}

func (p *problems) full() bool { return len(p.list) >= mostProblems }

// err gives one line for each problem, in the order of the files.
func (p *problems) err() error {
	if len(p.list) == 0 {
		return nil
	}
	slices.SortStableFunc(p.list, func(a, b problem) int {
		return cmp.Or(strings.Compare(a.file, b.file), cmp.Compare(a.line, b.line))
	})
	var lines []string
	for _, one := range p.list {
		lines = append(lines, one.String()+": "+one.text)
	}
	if p.dropped > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", p.dropped))
	}
	return errors.New(strings.Join(lines, "\n"))
}

// unknown reports a name that is not among those known. It spares the search
// for a near one once nobody would read the result.
func (p *problems) unknown(at position, what, name string, known []string) {
	if p.full() {
		p.dropped++
		return
	}
	p.add(at, "unknown %s %s; %s", what, quote(name), suggest(name, known))
}

// quote shows the start of a value.
func quote(text string) string { return fmt.Sprintf("%.60q", text) }
