package tracker

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// CompareBreach orders one subject's findings by what is in breach, and ignores their owners.
func CompareBreach(a, b *model.Finding) int {
	if a.Rule != b.Rule {
		return cmp.Compare(a.Rule, b.Rule)
	}
	return cmp.Or(strings.Compare(a.Vhost, b.Vhost), strings.Compare(a.Queue, b.Queue),
		strings.Compare(a.Node, b.Node), strings.Compare(a.Part, b.Part))
}

// CompareFinding orders one subject's findings by what is in breach, and then by owner.
func CompareFinding(a, b *model.Finding) int {
	return cmp.Or(CompareBreach(a, b), strings.Compare(a.Owner, b.Owner))
}

// Owners returns the owners of the findings, sorted and without duplicates.
func Owners(findings []model.TrackedFinding) []string {
	owners := make([]string, len(findings))
	for i := range findings {
		owners[i] = findings[i].Owner
	}
	slices.Sort(owners)
	return slices.Compact(owners)
}

// sameContent reports whether two versions of one finding look the same to a reader.
func sameContent(a, b *model.Finding) bool {
	return a.Value == b.Value && a.Summary == b.Summary && a.Owner == b.Owner && a.Severity == b.Severity &&
		a.Cause == b.Cause && a.Fix == b.Fix && a.Command == b.Command && a.Runbook == b.Runbook &&
		a.Limit == b.Limit && a.Unit == b.Unit && a.For == b.For && a.ResolveAfter == b.ResolveAfter &&
		a.Uncovered == b.Uncovered && a.Host == b.Host && a.LastArrival.Equal(b.LastArrival) &&
		a.NotifyOff == b.NotifyOff && a.Connection == b.Connection && a.Actions == b.Actions &&
		slices.Equal(a.MessageIDs, b.MessageIDs) &&
		slices.Equal(a.Trend, b.Trend) && slices.Equal(a.Members, b.Members) &&
		(a.Change == b.Change || a.Change != nil && b.Change != nil && *a.Change == *b.Change)
}

// withFiniteNumbers returns f, or a copy without NaN and infinity, which the ledger's JSON cannot hold.
func withFiniteNumbers(f *model.Finding) *model.Finding {
	badValue := notFinite(f.Value) || notFinite(f.Limit.Value)
	if !badValue && !slices.ContainsFunc(f.Trend, notFinite) {
		return f
	}
	f = new(*f)
	f.Trend = nil
	if badValue {
		f.Value, f.Limit, f.Unit = 0, model.Maybe[float64]{}, ""
	}
	return f
}

func notFinite[T float32 | float64](x T) bool {
	return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0)
}
