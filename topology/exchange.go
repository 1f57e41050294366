package topology

import "strings"

// matchShare says how many of a set of messages a binding matches.
type matchShare uint8

const (
	matchesNone matchShare = iota
	matchesSome
	matchesAll
)

func (x *exchange) routesByKey() bool { return x.Type == direct || x.Type == topic }

// isPluginType reports whether it is unknown how the exchange routes.
func (x *exchange) isPluginType() bool {
	return !x.routesByKey() && x.Type != fanout && x.Type != headers
}

// candidates returns the bindings that may match a message with one of k's keys.
func (x *exchange) candidates(k key, steps *stepLimit) []edge {
	edges := x.edges
	switch {
	case !x.routesByKey() || k == anyKey:
	case x.Type == direct && !k.pattern:
		if x.byKey == nil {
			x.byKey = make(map[string][]edge, len(x.edges))
			for _, e := range x.edges {
				x.byKey[e.RoutingKey] = append(x.byKey[e.RoutingKey], e)
			}
		}
		edges = x.byKey[k.text]
	default:
		if x.byTopic == nil {
			x.byTopic = newTopicIndex(x.edges, x.Type == topic)
		}
		return x.byTopic.overlapping(k, steps)
	}
	if !steps.spend(len(edges)) {
		return nil
	}
	return edges
}

// match returns how many of k's messages a candidate matches, and which keys those messages can have.
func (x *exchange) match(e edge, k key) (matchShare, key) {
	switch {
	case x.Type == headers:
		return matchHeaders(e), k
	case x.isPluginType():
		return matchesSome, k
	case x.Type == fanout || !k.pattern:
		return matchesAll, k
	case x.Type == topic && patternIncludes(e.RoutingKey, k.text):
		return matchesAll, k
	}
	bound := x.keysThrough(e.RoutingKey)
	if !bound.pattern || patternIncludes(k.text, bound.text) {
		return matchesSome, bound
	}
	return matchesSome, k
}

// keysThrough returns the keys that a message can have if it passes a binding of this exchange.
func (x *exchange) keysThrough(binding string) key {
	kind := x.Type
	if kind == "x-delayed-message" {
		kind = x.Arguments.Text("x-delayed-type").Value
	}
	switch kind {
	case direct:
		return key{text: binding}
	case topic:
		return topicKeys(binding)
	}
	return anyKey
}

// matchHeaders decides a headers binding that requires no header. Any other binding depends on the message.
func matchHeaders(e edge) matchShare {
	mode := e.Arguments.Text("x-match").Or("all")
	for name := range e.Arguments {
		if name != "x-match" && (!strings.HasPrefix(name, "x-") || strings.HasSuffix(mode, "-with-x")) {
			return matchesSome
		}
	}
	if strings.HasPrefix(mode, "any") {
		return matchesNone
	}
	return matchesAll
}
