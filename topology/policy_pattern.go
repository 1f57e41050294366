package topology

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"

	"github.com/thumper/thumper/model"
)

// patternTimeout stops a match that backtracks for too long. The pattern is then undecidable until the next Resolve.
const patternTimeout = time.Second

// pattern is a policy's pattern. The broker matches it with PCRE, byte by byte. It is evaluated only where a Go engine
// is certain to agree: RE2's syntax, plus lookarounds and atomic groups.
type pattern struct {
	// source has one rune for each byte of the original.
	source string
	// literal is text that every matching name contains. If anchored is set, the name starts with it.
	literal  string
	anchored bool
	// plain means that the pattern is only ^literal. whole means that it is ^literal$.
	plain, whole bool
	backtracks   bool
	undecidable  bool
	matcher      func(name string) (bool, error)
}

var (
	withoutLookarounds = strings.NewReplacer("(?=", "(?:", "(?!", "(?:", "(?<=", "(?:", "(?<!", "(?:", "(?>", "(?:")
	// PCRE reads these differently from Go or from regexp2.
	otherMeaning = regexp.MustCompile(`\\[v1-9]|\{,\d|\[\^?\]?(\\.|\[:\^?\w+:\]|[^]\\])*-\[`)
	// How these treat a byte above 127 depends on the tables that the broker's PCRE was built with.
	byteClasses = regexp.MustCompile(`\\[wWbBsSpP]|\[:|\(\?[a-zA-Z]*i`)
	// Go accepts a repeated ^ at the start, and PCRE does not.
	repeatedStart = regexp.MustCompile(`^\^[*+?]`)
	// Only one of Go and PCRE may accept these: a verb such as (*UTF8), another repeated anchor, a lookbehind whose
	// length may vary, a character code or property, a range from a class, and a POSIX class outside brackets.
	otherValidity = regexp.MustCompile(
		`\(\*[A-Z]|([^\\[][$^]|\\[bBAz])[*+?]|\(\?<[=!][^)]*[*+?{(]|\\[xpP]\{|\[[^]]*\\[dswDSW]-[^]]|^[^[]*\[:`)
	// sharedErrors are errors for PCRE too.
	sharedErrors = []syntax.ErrorCode{
		syntax.ErrMissingParen, syntax.ErrUnexpectedParen, syntax.ErrMissingBracket, syntax.ErrInvalidCharRange,
		syntax.ErrMissingRepeatArgument, syntax.ErrTrailingBackslash,
	}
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

// ValidPattern reports whether PCRE compiles a pattern, if that is known.
func ValidPattern(text string) model.Maybe[bool] {
	_, err := syntax.Parse(withoutLookarounds.Replace(bytewise(text)), syntax.Perl)
	failure, failed := errors.AsType[*syntax.Error](err)
	switch {
	case repeatedStart.MatchString(text):
		return model.Some(false)
	case otherMeaning.MatchString(text) || otherValidity.MatchString(text):
	case !failed:
		return model.Some(true)
	case slices.Contains(sharedErrors, failure.Code):
		return model.Some(false)
	}
	return model.Maybe[bool]{}
}

// findLiteral stores the longest text that every matching name contains.
func (p *pattern) findLiteral(tree *syntax.Regexp) {
	parts := []*syntax.Regexp{tree}
	if tree.Op == syntax.OpConcat {
		parts = tree.Sub
	}
	for i, part := range parts {
		text := string(part.Rune)
		isASCII := len(text) == len(part.Rune)
		if part.Op != syntax.OpLiteral || part.Flags&syntax.FoldCase != 0 || !isASCII || len(text) <= len(p.literal) {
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
		strings.ContainsAny(name, "\n\v"): // in PCRE, $ also matches before a final \n, and \s matches \v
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
