package config

import (
	"fmt"
	"strings"
)

// suggest names the nearest choice, or else the choices.
func suggest(name string, choices []string) string {
	const mostListed = 30
	name = strings.ToLower(strings.TrimSpace(name[:min(len(name), 100)]))
	best, nearest := "", 2+len(name)/4
	for _, choice := range choices {
		lower := strings.ToLower(choice[:min(len(choice), 100)])
		d := distance(name, lower)
		if len(name) > 3 && len(lower) > 3 && (strings.Contains(lower, name) || strings.Contains(name, lower)) {
			d = min(d, 2)
		}
		if d < nearest {
			best, nearest = choice, d
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(choices) == 0:
		return "none is defined"
	case len(choices) > mostListed:
		return "use one of " + strings.Join(choices[:mostListed], ", ") + ", …"
	}
	return "use one of " + strings.Join(choices, ", ")
}

// distance counts the edits from a to b; swapping two neighbours is one.
func distance(a, b string) int {
	before, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range len(a) {
		row[0] = i + 1
		for j := range len(b) {
			row[j+1] = min(last[j+1], row[j], last[j]) + 1
			if a[i] == b[j] {
				row[j+1] = last[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], before[j-1]+1)
			}
		}
		before, last, row = last, row, before
	}
	return last[len(b)]
}
