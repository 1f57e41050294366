package config

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// The stated limits on structure. The last two hold for all files together, with aliases expanded.
const (
	maxDepth  = 32
	maxValues = 1_000_000
	maxText   = 32 << 20
)

// document parses one file. It returns nil, having said why, if there is nothing to decode.
func (l *loader) document(path string, content string) *yaml.Node {
	if strings.TrimSpace(content) == "" {
		l.add(position{file: path}, "the file is empty")
		return nil
	}
	root := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	for decoder := yaml.NewDecoder(strings.NewReader(content)); ; {
		var next yaml.Node
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF):
			if l.measure(path, root, 0) {
				return root
			}
			return nil
		case err != nil:
			line, text := explainSyntax(err, strings.Split(content, "\n"))
			l.add(position{path, line}, "%s", text)
			return nil
		case len(next.Content) == 0 || isNull(next.Content[0]):
		case !isNull(root):
			l.add(position{path, next.Line}, "a second YAML document starts here; remove the ---, or move what follows to a file under include")
			return nil
		default:
			root = next.Content[0]
		}
	}
}

// measure walks a document with its aliases expanded, and stops at the first limit.
func (l *loader) measure(path string, n *yaml.Node, depth int) bool {
	l.values++
	l.text += len(n.Value)
	switch {
	case depth > maxDepth:
		l.add(position{path, n.Line}, "nested more than %d levels deep, or an anchor contains itself", maxDepth)
		return false
	case l.values > maxValues || l.text > maxText:
		l.add(position{path, n.Line}, "with its aliases expanded, the config passes the limit of 1,000,000 values or 32 MiB")
		return false
	case n.Kind == yaml.AliasNode:
		return l.measure(path, n.Alias, depth)
	}
	for _, child := range n.Content {
		if !l.measure(path, child, depth+1) {
			return false
		}
	}
	return true
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

var (
	syntaxError   = regexp.MustCompile(`(?s)^yaml: (?:line ([0-9]+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

// slips are common reasons for a syntax error, told by the look of a line.
var slips = []struct {
	look *regexp.Regexp
	fix  string
}{
	{regexp.MustCompile("^```"), "remove the Markdown fence"},
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`^[ -]*\x{A0}|:\x{A0}`), "the line holds a no-break space; replace it with a plain one"},
	{regexp.MustCompile(`^[^#"']*[^$][\[{]([^"'#]|"[^"]*")*\$\{`), `inside [ ] or { }, put a variable in quotes: "${NAME}"`},
	{regexp.MustCompile(`^[^#]*[\[{][^#\]}]*[:,\[] +#[^ ]`), `# starts a comment; put the value in quotes: "#channel"`},
	{regexp.MustCompile("^[^#\"']*(: +|- +|\\[ *|, *)([@%`]|\\*[^A-Za-z]|\\*$|\\{queue\\})"), "put a value that starts with *, @, %, ` or { in quotes"},
	{regexp.MustCompile(`: +"[^"]*\\[^"\\nt]`), `a backslash inside " " starts an escape; use ' ' instead`},
}

// explainSyntax finds the line and the cause. The parser often blames the next
// line, or the start of the enclosing block, so slips are sought around there.
func explainSyntax(err error, lines []string) (line int, text string) {
	text = err.Error()
	if parts := syntaxError.FindStringSubmatch(text); parts != nil {
		line, _ = strconv.Atoi(parts[1]) // no line is line 0
		text = parts[2]
	}
	anchor := unknownAnchor.FindStringSubmatch(text)
	for i := max(line-2, 0); i < len(lines); i++ {
		switch {
		case anchor != nil && strings.Contains(lines[i], "*"+anchor[1]):
			// The name stays out of the message: it may be a password that starts with a star.
			return i + 1, "* refers to an anchor that is not defined above; put a value that starts with * in quotes"
		case anchor != nil:
			continue
		case !utf8.ValidString(lines[i]) || strings.Contains(lines[i], "\x00"):
			return i + 1, "the file is not UTF-8 text; save it as UTF-8"
		}
		for _, slip := range slips {
			if (line == 0 || i < line+20) && slip.look.MatchString(strings.TrimSuffix(lines[i], "\r")) {
				return i + 1, "not valid YAML: " + slip.fix
			}
		}
	}
	return max(line, 1), "not valid YAML: " + text
}
