package config

import (
	"errors"
	"io"
	"strings"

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
