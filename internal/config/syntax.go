package config

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

var (
	syntaxError   = regexp.MustCompile(`(?s)^yaml: (?:line ([0-9]+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

const (
	noBreakSpaceHint = "the line holds a no-break space; replace it with a plain one"
	// The parser often reports the next line, or the start of the enclosing
	// block, so the cause is searched this far before and after its line.
	linesBefore, linesAfter = 1, 20
)

// syntaxHints are common causes of a syntax error, each with a pattern for the line.
var syntaxHints = []struct {
	pattern *regexp.Regexp
	fix     string
}{
	{regexp.MustCompile("^```"), "remove the Markdown fence"},
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`^[ -]*\x{A0}|:\x{A0}`), noBreakSpaceHint},
	{
		regexp.MustCompile(`^[^#"']*[^$][\[{]([^"'#]|"[^"]*")*\$\{`),
		`inside [ ] or { }, put a variable in quotes: "${NAME}"`,
	},
	{regexp.MustCompile(`^[^#]*[\[{][^#\]}]*[:,\[] +#[^ ]`), `# starts a comment; put the value in quotes: "#channel"`},
	{
		regexp.MustCompile("^[^#\"']*(: +|- +|\\[ *|, *)([@%`]|\\*[^A-Za-z]|\\*$|\\{queue\\})"),
		"put a value that starts with *, @, %, ` or { in quotes",
	},
	{regexp.MustCompile(`: +"[^"]*\\[^"\\nt]`), `a backslash inside " " starts an escape; use ' ' instead`},
}

// explainSyntaxError finds the line and the cause.
func explainSyntaxError(err error, lines []string) (line int, text string) {
	text = err.Error()
	if parts := syntaxError.FindStringSubmatch(text); parts != nil {
		line, _ = strconv.Atoi(parts[1]) // without a line number, this gives 0
		text = parts[2]
	}
	anchor := unknownAnchor.FindStringSubmatch(text)
	for i := max(line-1-linesBefore, 0); i < len(lines); i++ {
		switch {
		case anchor != nil && strings.Contains(lines[i], "*"+anchor[1]):
			// The message leaves out the name, because it may be a password that starts with a star.
			return i + 1, "* refers to an anchor that is not defined above; put a value that starts with * in quotes"
		case anchor != nil:
			continue
		case !utf8.ValidString(lines[i]) || strings.Contains(lines[i], "\x00"):
			return i + 1, "the file is not UTF-8 text; save it as UTF-8"
		}
		for _, hint := range syntaxHints {
			if (line == 0 || i < line+linesAfter) && hint.pattern.MatchString(strings.TrimSuffix(lines[i], "\r")) {
				return i + 1, "not valid YAML: " + hint.fix
			}
		}
	}
	return max(line, 1), "not valid YAML: " + text
}
