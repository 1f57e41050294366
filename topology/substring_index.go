package topology

// substringIndex finds the items whose text occurs in a name, in time that does not grow with the number of items. It
// reduces thousands of globs or policy patterns to the few that can match.
type substringIndex[T any] struct {
	// nodes form two tries of bytes: one for text at the start of a name, and one for text anywhere in it.
	nodes []trieNode[T]
	// starts holds the second trie's first level.
	starts        [256]int32
	hasUnanchored bool
}

type trieNode[T any] struct {
	label          byte
	child, sibling int32
	items          []T
}

// add stores item under text. If anchored is set, the name must start with text.
func (n *substringIndex[T]) add(text string, anchored bool, item T) {
	if n.nodes == nil {
		n.nodes = make([]trieNode[T], 1)
	}
	var at int32
	if !anchored && text != "" {
		if n.starts[text[0]] == 0 {
			n.starts[text[0]] = n.grow(trieNode[T]{})
		}
		at, text, n.hasUnanchored = n.starts[text[0]], text[1:], true
	}
	for i := range len(text) {
		next := n.child(at, text[i])
		if next == 0 {
			next = n.grow(trieNode[T]{label: text[i], sibling: n.nodes[at].child})
			n.nodes[at].child = next
		}
		at = next
	}
	n.nodes[at].items = append(n.nodes[at].items, item)
}

func (n *substringIndex[T]) grow(node trieNode[T]) int32 {
	n.nodes = append(n.nodes, node)
	return int32(len(n.nodes) - 1)
}

func (n *substringIndex[T]) child(at int32, label byte) int32 {
	next := n.nodes[at].child
	for next != 0 && n.nodes[next].label != label {
		next = n.nodes[next].sibling
	}
	return next
}

// find appends the items whose text occurs in name, once for each occurrence.
func (n *substringIndex[T]) find(found []T, name string) []T {
	if n == nil || n.nodes == nil {
		return found
	}
	found = n.descend(found, 0, name)
	for i := 0; n.hasUnanchored && i < len(name); i++ {
		if at := n.starts[name[i]]; at != 0 {
			found = n.descend(found, at, name[i+1:])
		}
	}
	return found
}

func (n *substringIndex[T]) descend(found []T, at int32, rest string) []T {
	for i := 0; ; i++ {
		found = append(found, n.nodes[at].items...)
		if i == len(rest) {
			return found
		}
		at = n.child(at, rest[i])
		if at == 0 {
			return found
		}
	}
}
