package topology

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// patternTimeout ends a match that backtracks without end. The pattern is then given up for the whole pass.
const patternTimeout = time.Second

// pattern is a policy's pattern, which the broker matches with PCRE, byte by byte.
// It is decided only where a Go engine is sure to agree: RE2's syntax, plus
// lookarounds and atomic groups.
type pattern struct {
	// source has one rune for each byte of the original.
	source string
	// literal is text that every matching name holds; with anchored, at its start.
	literal  string
	anchored bool
	// plain means that the pattern is nothing but literal, and whole that it also ends the name.
	plain, whole bool
	backtracks   bool
	undecidable  bool
	matcher      func(name string) (bool, error)
}

var (
	withoutLookarounds = strings.NewReplacer("(?=", "(?:", "(?!", "(?:", "(?<=", "(?:", "(?<!", "(?:", "(?>", "(?:")
	// PCRE reads these differently from Go or from regexp2.
	otherMeaning = regexp.MustCompile(`\\[v1-9]|\{,\d|-\[`)
	// What these make of a byte above 127 depends on the tables that the broker's PCRE was built with.
	byteClasses = regexp.MustCompile(`\\[wWbBsSpP]|\[:|\(\?[a-zA-Z]*i`)
)

func parsePattern(text string) *pattern {
	p := &pattern{source: bytewise(text)}
	simple := withoutLookarounds.Replace(p.source)
	p.backtracks = simple != p.source
	tree, err := syntax.Parse(simple, syntax.Perl)
	p.undecidable = err != nil || otherMeaning.MatchString(text) || p.backtracks && strings.Contains(text, `\Q`)
	if !p.undecidable && !p.backtracks && p.source == text {
		p.findLiteral(tree)
	}
	return p
}

// findLiteral notes the longest text that a match must hold.
func (p *pattern) findLiteral(tree *syntax.Regexp) {
	parts := []*syntax.Regexp{tree}
	if tree.Op == syntax.OpConcat {
		parts = tree.Sub
	}
	for i, part := range parts {
		text := string(part.Rune)
		if part.Op != syntax.OpLiteral || part.Flags&syntax.FoldCase != 0 || len(text) != len(part.Rune) || len(text) <= len(p.literal) {
			continue
		}
		p.literal, p.anchored = text, i == 1 && parts[0].Op == syntax.OpBeginText
		p.whole = len(parts) == 3 && parts[2].Op == syntax.OpEndText
		p.plain = p.anchored && (p.whole || len(parts) == 2)
	}
}

// match reports whether the pattern matches name, and whether that is certain.
func (p *pattern) match(name string) (matches, certain bool) {
	subject := bytewise(name)
	switch {
	case p.undecidable,
		subject != name && byteClasses.MatchString(p.source),
		strings.ContainsAny(name, "\n\v"): // PCRE's $ also matches before a final newline, and its \s a vertical tab
		return false, false
	case p.plain && p.whole:
		return name == p.literal, true
	case p.plain:
		return strings.HasPrefix(name, p.literal), true
	case p.matcher == nil:
		p.matcher = p.compile()
	}
	matches, err := p.matcher(subject)
	p.undecidable = err != nil
	return matches, err == nil
}

func (p *pattern) compile() func(string) (bool, error) {
	if !p.backtracks {
		re, err := regexp.Compile(p.source)
		return func(name string) (bool, error) { return err == nil && re.MatchString(name), err }
	}
	re, err := regexp2.Compile(p.source, regexp2.RE2)
	if err != nil {
		return func(string) (bool, error) { return false, err }
	}
	re.MatchTimeout = patternTimeout
	return re.MatchString
}

// bytewise makes each byte a character, as it is to PCRE outside its Unicode mode.
func bytewise(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return text
	}
	runes := make([]rune, len(text))
	for i := range runes {
		runes[i] = rune(text[i])
	}
	return string(runes)
}
