package topology

import "strings"

// topicIndex is a trie of an exchange's bindings, word by word. It finds the bindings that match a key without trying
// each one.
type topicIndex struct {
	// nodes start with the root, so 0 also means "no node".
	nodes   []topicNode
	literal map[topicStep]int32
	search  int32
}

type topicStep struct {
	from int32
	word string
}

type topicNode struct {
	edges []edge
	// child and sibling list the literal words that can follow; star and hash are the wildcards.
	child, sibling, star, hash int32
	isHash                     bool
	// visited has a bit for each position in the key at which the numbered search has reached this node.
	search  int32
	visited uint64
}

// newTopicIndex indexes the bindings. Without wildcards, * and # are words like any other.
func newTopicIndex(edges []edge, wildcards bool) *topicIndex {
	t := &topicIndex{nodes: make([]topicNode, 1, 2*len(edges)+1), literal: make(map[topicStep]int32, len(edges))}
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

func (t *topicIndex) extend(at int32, word string, wildcards bool) int32 {
	from, added := &t.nodes[at], int32(len(t.nodes))
	var node topicNode
	switch {
	case wildcards && word == "*":
		if from.star != 0 {
			return from.star
		}
		from.star = added
	case wildcards && word == "#":
		if from.hash != 0 {
			return from.hash
		}
		from.hash, node.isHash = added, true
	default:
		if next := t.literal[topicStep{at, word}]; next != 0 {
			return next
		}
		t.literal[topicStep{at, word}], node.sibling, from.child = added, from.child, added
	}
	t.nodes = append(t.nodes, node)
	return added
}

// overlapping returns the bindings that match at least one of k's keys. It stops when the step limit is exceeded.
func (t *topicIndex) overlapping(k key, steps *stepLimit) []edge {
	t.search++
	s := topicSearch{tree: t, words: words(k.text), pattern: k.pattern, steps: steps}
	s.visit(0, 0)
	return s.found
}

type topicSearch struct {
	tree    *topicIndex
	words   []string
	pattern bool
	steps   *stepLimit
	found   []edge
}

// visit continues from a node, after the key's first i words. It returns false once the step limit is exceeded.
func (s *topicSearch) visit(at int32, i int) bool {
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
		return follow(s.tree.literal[topicStep{at, word}], i+1) && follow(n.star, i+1)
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

// stepLimit keeps the work linear when thousands of patterns overlap thousands of bindings. Each key gets a few steps
// of its own, and then uses steps that all keys share.
type stepLimit struct {
	forKey, shared int
	exceeded       bool
}

const (
	stepsPerKey = 48
	// The shared steps are a fixed number, plus some for each queue and binding in the vhost.
	minSharedSteps, sharedStepsPerObject = 10_000, 8
)

func (l *stepLimit) spend(steps int) bool {
	switch {
	case steps <= l.forKey:
		l.forKey -= steps
	case steps <= l.shared:
		l.shared -= steps
	default:
		l.exceeded = true
		return false
	}
	return true
}
