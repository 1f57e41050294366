package metrics

import (
	"slices"
	"strings"
)

// Family describes one metric.
type Family struct {
	Name, Help string
	Labels     []string
}

// Type is "counter" or "gauge".
func (f Family) Type() string {
	if strings.HasSuffix(f.Name, "_total") {
		return "counter"
	}
	return "gauge"
}

// Families lists Thumper's own metrics, sorted by name.
func Families() []Family {
	all := []Family{findingFamily, contractFamily}
	for _, f := range queueFamilies {
		all = append(all, f.Family)
	}
	for _, f := range accountFamilies {
		all = append(all, f.Family)
	}
	for _, f := range healthFamilies {
		all = append(all, f.Family)
	}
	slices.SortFunc(all, func(a, b Family) int { return strings.Compare(a.Name, b.Name) })
	return all
}
