package topology

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// CompareBindings gives bindings one order, however the broker listed them. It returns 0 only for equal bindings.
func CompareBindings(a, b model.Binding) int {
	order := cmp.Or(strings.Compare(a.Vhost, b.Vhost), strings.Compare(a.Source, b.Source),
		strings.Compare(a.Destination, b.Destination), strings.Compare(a.RoutingKey, b.RoutingKey))
	switch {
	case order != 0:
		return order
	case a.ToExchange == b.ToExchange:
		return CompareTables(a.Arguments, b.Arguments)
	case a.ToExchange:
		return 1
	}
	return -1
}

// CompareTables orders tables by their keys and values. A nil table equals an empty one.
func CompareTables(a, b model.Table) int {
	if maps.EqualFunc(a, b, slices.Equal) {
		return 0
	}
	flatten := func(t model.Table) (pairs []string) {
		for _, key := range slices.Sorted(maps.Keys(t)) {
			pairs = append(pairs, key, string(t[key]))
		}
		return pairs
	}
	return slices.Compare(flatten(a), flatten(b))
}
