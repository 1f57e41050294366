package topology

import "strings"

// fit is how many of some messages a binding takes.
type fit uint8

const (
	takesNone fit = iota
	takesSome
	takesAll
)

// keyed reports whether the exchange routes by routing key.
func (x *exchange) keyed() bool { return x.Type == direct || x.Type == topic }

// plugin reports whether the exchange's way of routing is unknown.
func (x *exchange) plugin() bool { return !x.keyed() && x.Type != fanout && x.Type != headers }

// candidates returns the bindings that may take a message with one of k's keys.
func (x *exchange) candidates(k key, steps *budget) []edge {
	edges := x.edges
	switch {
	case !x.keyed() || k == anyKey:
	case x.Type == direct && !k.pattern:
		if x.byKey == nil {
			x.byKey = make(map[string][]edge, len(x.edges))
			for _, e := range x.edges {
				x.byKey[e.RoutingKey] = append(x.byKey[e.RoutingKey], e)
			}
		}
		edges = x.byKey[k.text]
	default:
		if x.words == nil {
			x.words = newWordTree(x.edges, x.Type == topic)
		}
		return x.words.overlapping(k, steps)
	}
	if !steps.spend(len(edges)) {
		return nil
	}
	return edges
}

// takes says how many of k's messages a candidate takes, and which keys those can have.
func (x *exchange) takes(e edge, k key) (fit, key) {
	switch {
	case x.Type == headers:
		return headersFit(e), k
	case x.plugin():
		return takesSome, k
	case x.Type == fanout || !k.pattern:
		return takesAll, k
	case x.Type == topic && covers(e.RoutingKey, k.text):
		return takesAll, k
	}
	if bound := x.admits(e.RoutingKey); !bound.pattern || covers(k.text, bound.text) {
		return takesSome, bound
	}
	return takesSome, k
}

// admits returns the keys that a message can have if it passes a binding of this exchange.
func (x *exchange) admits(binding string) key {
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

// headersFit decides a headers binding that asks for nothing. Any other depends on the message.
func headersFit(e edge) fit {
	mode := e.Arguments.Text("x-match").Or("all")
	for name := range e.Arguments {
		if name != "x-match" && (!strings.HasPrefix(name, "x-") || strings.HasSuffix(mode, "-with-x")) {
			return takesSome
		}
	}
	if strings.HasPrefix(mode, "any") {
		return takesNone
	}
	return takesAll
}
