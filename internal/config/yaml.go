package config

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The documented limits on structure. The last two count all files together, with aliases expanded.
const (
	maxDepth        = 32
	maxKeys         = 1000 // in one mapping; the library compares every pair of them
	maxValues       = 1_000_000
	maxExpandedSize = 32 << 20
)

// entry is a key with its value. A whole file is an entry without a key.
type entry struct {
	key string
	at  position
	// value is never an alias. It is nil for a section that was merged from layers, which has children instead.
	value    *yaml.Node
	children []entry
}

// inFile is false for a default, a variable and a flag.
func (e entry) inFile() bool { return e.at.line > 0 }

// valueAt is where the value is written. For an alias, that is at the anchor.
func (e entry) valueAt() position {
	if e.value == nil {
		return e.at
	}
	return position{e.at.source, e.value.Line}
}

// child is an entry for a node inside e's value.
func (e entry) child(key string, n *yaml.Node) entry {
	return entry{key: key, at: position{e.at.source, n.Line}, value: cmp.Or(n.Alias, n)}
}

// entries lists a mapping's keys in the order of their lines. The library resolves << and its aliases.
func (l *loader) entries(mapping entry) (all []entry) {
	n := mapping.value
	if n == nil || n.Kind != yaml.MappingNode {
		return mapping.children
	}
	var values map[string]yaml.Node
	if err := n.Decode(&values); err != nil {
		merges := mapping.child("<<", n.Content[len(n.Content)-1]) // prepareKeys has put them last
		l.add(merges.at, "<< takes the alias of a mapping, as in <<: *name")
	}
	for key, value := range values {
		all = append(all, mapping.child(key, &value))
	}
	slices.SortFunc(all, func(a, b entry) int { return cmp.Or(a.at.line-b.at.line, strings.Compare(a.key, b.key)) })
	return all
}

// parseFile returns false, and reports why, if there is nothing to decode.
func (l *loader) parseFile(path string) (entry, bool) {
	content, err := l.read(path, maxFileSize)
	if err == nil && strings.TrimSpace(content) == "" {
		err = errors.New("the file is empty")
	}
	if err != nil {
		l.add(position{source: path}, "%v", err)
		return entry{}, false
	}
	root := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	parser := yaml.NewDecoder(strings.NewReader(content))
	for {
		var document yaml.Node
		err := parser.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			if !l.checkLimits(path, root, 0) {
				return entry{}, false
			}
			removeExtensionKeys(root)
			ok := l.prepareKeys(path, root, map[*yaml.Node]bool{})
			return entry{at: position{path, root.Line}, value: root}, ok
		case err != nil:
			line, text := explainSyntaxError(err, strings.Split(content, "\n"))
			l.add(position{path, line}, "%s", text)
			return entry{}, false
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case !isNull(root):
			l.add(position{path, document.Line},
				"a second YAML document starts here; remove the ---, or move what follows to a file under include")
			return entry{}, false
		default:
			root = document.Content[0]
		}
	}
}

// checkLimits walks a document with its aliases expanded, and stops at the first limit that it exceeds.
func (l *loader) checkLimits(path string, n *yaml.Node, depth int) bool {
	l.values++
	l.expandedSize += len(n.Value)
	at := position{path, n.Line}
	switch {
	case depth > maxDepth:
		l.add(at, "nested more than %d levels deep, or an anchor contains itself", maxDepth)
	case l.values > maxValues || l.expandedSize > maxExpandedSize:
		l.add(at, "with its aliases expanded, the config exceeds the limit of 1,000,000 values or 32 MiB")
	case n.Kind == yaml.AliasNode:
		return l.checkLimits(path, n.Alias, depth)
	default:
		return !slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return !l.checkLimits(path, child, depth+1) })
	}
	return false
}

// removeExtensionKeys removes the top-level x- keys, so their values are checked only where an alias uses them.
func removeExtensionKeys(root *yaml.Node) {
	if root.Kind != yaml.MappingNode {
		return
	}
	var kept []*yaml.Node
	for pair := range slices.Chunk(root.Content, 2) {
		if !strings.HasPrefix(cmp.Or(pair[0].Alias, pair[0]).Value, "x-") {
			kept = append(kept, pair...)
		}
	}
	root.Content = kept
}

// prepareKeys makes every mapping ready for the library, which keeps only a key's text and rejects a whole
// mapping for one repeated key. So each value takes its key's line and comment, and repeats are reported here.
// It also records the variables that the values reference. It returns false if a mapping has too many keys.
func (l *loader) prepareKeys(path string, n *yaml.Node, doneAnchors map[*yaml.Node]bool) bool {
	n = cmp.Or(n.Alias, n)
	switch {
	case doneAnchors[n]:
		return true
	case n.Kind == yaml.MappingNode && len(n.Content)/2 > maxKeys:
		l.add(position{path, n.Line}, "this mapping exceeds the limit of %d keys", maxKeys)
		return false
	case n.Anchor != "":
		doneAnchors[n] = true
	}
	for _, match := range reference.FindAllStringSubmatch(n.Value, -1) {
		l.referenced[match[1]] = true
	}
	for _, child := range n.Content {
		if !l.prepareKeys(path, child, doneAnchors) {
			return false
		}
	}
	if n.Kind != yaml.MappingNode {
		return true
	}
	var pairs []*yaml.Node
	lines, merges := map[string]int{}, &yaml.Node{Kind: yaml.SequenceNode}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := cmp.Or(pair[0].Alias, pair[0]), pair[1]
		value.Line, value.LineComment = pair[0].Line, cmp.Or(value.LineComment, key.LineComment)
		if isNull(value) {
			value.Style = n.Style & yaml.FlowStyle // see unknownKey
		}
		first, seen := lines[key.Value]
		switch {
		case key.Tag == "!!merge": // the library takes only one <<, so they are joined in a list
			merges.Line, merges.Content = value.Line, append(merges.Content, &yaml.Node{Kind: n.Kind, Content: pair})
		case seen && isNull(value): // it may be part of a password
			l.add(position{path, value.Line}, "this key is set twice; the first is on line %d", first)
		case seen:
			l.add(position{path, value.Line}, "%s is set twice; the first is on line %d", quote(key.Value), first)
		default:
			lines[key.Value], pairs = value.Line, append(pairs, textNode(key.Value), value)
		}
	}
	if len(merges.Content) > 0 {
		pairs = append(pairs, &yaml.Node{Kind: yaml.ScalarNode, Value: "<<"}, merges)
	}
	n.Content = pairs
	return true
}

func textNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: text}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }
