package collector

import (
	"context"
	"time"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/collector/management"
	"github.com/thumper/thumper/model"
)

// minOptionalTimeout is the least time that an optional part of a pass gets, however short the period is.
const minOptionalTimeout = 10 * time.Second

// optionalPart is a part of a topology pass that can fail without failing the pass: the clients, or the links.
type optionalPart struct {
	problem *model.Problem
	// notBefore keeps requests that timed out within the load budget, without a longer period for the whole pass.
	notBefore time.Time
}

// read calls list, unless it timed out recently. It returns why the part is unknown, or nil.
// list gets one period, so that the rest of the topology does not become stale while it waits.
func (p *optionalPart) read(
	ctx context.Context, usage *management.Usage, period time.Duration, list func(context.Context) error,
) *model.Problem {
	if time.Now().Before(p.notBefore) {
		return p.problem
	}
	ctx, cancel := context.WithTimeout(ctx, max(period, minOptionalTimeout))
	defer cancel()
	start, before := time.Now(), usage.Totals().TimedOut
	err := list(ctx)
	p.problem, p.notBefore = problem.From(err), time.Time{}
	if management.IsOverloaded(err) {
		p.notBefore = start.Add(periodFor(usage.Totals().TimedOut-before, loadShare))
	}
	return p.problem
}
