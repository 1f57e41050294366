package topology

import (
	"slices"
	"strconv"
	"strings"
)

// key is one routing key, or all the keys that a topic pattern matches.
type key struct {
	text    string
	pattern bool
}

var anyKey = key{text: "#", pattern: true}

// topicKeys returns the keys that a topic binding lets through.
func topicKeys(binding string) key {
	for word := range strings.SplitSeq(binding, ".") {
		if word == "*" || word == "#" {
			return key{text: binding, pattern: true}
		}
	}
	return key{text: binding}
}

func (k key) String() string {
	switch {
	case k == anyKey:
		return "any key"
	case k.pattern:
		return "keys " + strconv.Quote(k.text)
	}
	return "key " + strconv.Quote(k.text)
}

// words splits a key as a topic exchange does: the empty key has no word.
func words(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(text, ".")
}

// covers reports whether the topic pattern outer matches every key that inner does.
func covers(outer, inner string) bool {
	if outer == inner || outer == "#" {
		return true
	}
	out, in := words(outer), words(inner)
	o, i, hash, absorbed := 0, 0, -1, 0
	for i < len(in) {
		switch {
		case o < len(out) && out[o] == "#":
			hash, absorbed = o, i
			o++
		case o < len(out) && in[i] != "#" && (out[o] == "*" || out[o] == in[i]):
			o, i = o+1, i+1
		case hash >= 0:
			absorbed++
			o, i = hash+1, absorbed
		default:
			return false
		}
	}
	return !slices.ContainsFunc(out[o:], func(word string) bool { return word != "#" })
}

// wordTree holds an exchange's bindings word by word, so that a key finds its
// own among thousands without trying each.
type wordTree struct {
	// nodes start with the root, so 0 also means "no node".
	nodes   []wordNode
	literal map[wordStep]int32
	search  int32
}

type wordStep struct {
	from int32
	word string
}

type wordNode struct {
	edges []edge
	// child and sibling list the literal words that can follow; star and hash are the wildcards.
	child, sibling, star, hash int32
	isHash                     bool
	// visited has a bit for each place in the key that the numbered search has been here with.
	search  int32
	visited uint64
}

// newWordTree indexes the bindings. Without wildcards, * and # are words like any other.
func newWordTree(edges []edge, wildcards bool) *wordTree {
	t := &wordTree{nodes: make([]wordNode, 1, 2*len(edges)+1), literal: make(map[wordStep]int32, len(edges))}
	for _, e := range edges {
		var at int32
		if e.RoutingKey != "" {
			for word := range strings.SplitSeq(e.RoutingKey, ".") {
				at = t.extend(at, word, wildcards)
			}
		}
		t.nodes[at].edges = append(t.nodes[at].edges, e)
	}
	return t
}

func (t *wordTree) extend(at int32, word string, wildcards bool) int32 {
	from, fresh := &t.nodes[at], int32(len(t.nodes))
	var node wordNode
	switch {
	case wildcards && word == "*":
		if from.star != 0 {
			return from.star
		}
		from.star = fresh
	case wildcards && word == "#":
		if from.hash != 0 {
			return from.hash
		}
		from.hash, node.isHash = fresh, true
	default:
		if next := t.literal[wordStep{at, word}]; next != 0 {
			return next
		}
		t.literal[wordStep{at, word}], node.sibling, from.child = fresh, from.child, fresh
	}
	t.nodes = append(t.nodes, node)
	return fresh
}

// overlapping returns the bindings that match at least one of k's keys, as far as the budget lasts.
func (t *wordTree) overlapping(k key, steps *budget) []edge {
	t.search++
	s := wordSearch{tree: t, words: words(k.text), pattern: k.pattern, steps: steps}
	s.visit(0, 0)
	return s.found
}

type wordSearch struct {
	tree    *wordTree
	words   []string
	pattern bool
	steps   *budget
	found   []edge
}

// visit goes on from a node with the key's first i words used up. It returns false once the budget is spent.
func (s *wordSearch) visit(at int32, i int) bool {
	n := &s.tree.nodes[at]
	if n.search != s.tree.search {
		n.search, n.visited = s.tree.search, 0
	}
	if n.visited&(1<<i) != 0 {
		return true
	}
	n.visited |= 1 << i
	if !s.steps.spend(1) {
		return false
	}
	follow := func(next int32, i int) bool { return next == 0 || s.visit(next, i) }
	if i == len(s.words) {
		if !s.steps.spend(len(n.edges)) {
			return false
		}
		s.found = append(s.found, n.edges...)
		return follow(n.hash, i)
	}
	word := s.words[i]
	many := s.pattern && word == "#"
	if (n.isHash || many) && !s.visit(at, i+1) || !follow(n.hash, i) {
		return false
	}
	if !s.pattern || word != "*" && word != "#" {
		return follow(s.tree.literal[wordStep{at, word}], i+1) && follow(n.star, i+1)
	}
	if !many {
		i++
	}
	for child := n.child; child != 0; child = s.tree.nodes[child].sibling {
		if !s.visit(child, i) {
			return false
		}
	}
	return follow(n.star, i)
}
