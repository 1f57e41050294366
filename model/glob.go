package model

import "strings"

// Glob matches names. A * matches any sequence of characters, including dots and slashes. All other characters
// match themselves, including ? and [, because queue names contain them. \* is a literal star.
type Glob string

// Parts returns the literal text between the stars: one part for an exact name.
func (g Glob) Parts() []string {
	if !strings.Contains(string(g), `\*`) {
		return strings.Split(string(g), "*")
	}
	parts := []string{""}
	for i, piece := range strings.Split(string(g), `\*`) {
		if i > 0 {
			parts[len(parts)-1] += "*"
		}
		split := strings.Split(piece, "*")
		parts[len(parts)-1] += split[0]
		parts = append(parts, split[1:]...)
	}
	return parts
}

// Exact returns the one name that the glob matches, if it has no wildcard.
func (g Glob) Exact() (string, bool) {
	parts := g.Parts()
	return parts[0], len(parts) == 1
}

// Match reports whether name matches the glob.
func (g Glob) Match(name string) bool { return MatchParts(g.Parts(), name) }

// MatchParts is Match for callers that keep the result of Parts.
func MatchParts(parts []string, name string) bool {
	last := len(parts) - 1
	if last == 0 {
		return name == parts[0]
	}
	name, ok := strings.CutPrefix(name, parts[0])
	if !ok {
		return false
	}
	for _, part := range parts[1:last] {
		_, name, ok = strings.Cut(name, part)
		if !ok {
			return false
		}
	}
	return strings.HasSuffix(name, parts[last])
}

// Literal returns the glob that matches only name.
func Literal(name string) Glob { return Glob(strings.ReplaceAll(name, "*", `\*`)) }

// Globs is a list of alternatives. An empty list matches every name.
type Globs []Glob

// Match reports whether any of the globs matches name.
func (gs Globs) Match(name string) bool {
	for _, g := range gs {
		if g.Match(name) {
			return true
		}
	}
	return len(gs) == 0
}
