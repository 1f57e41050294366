package rules

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/model"
)

// mostOpenings is how many connections a second a cluster may open, half minute after half minute.
const mostOpenings = 50

// connectionChurn reports clients that open a connection for each message, or reconnect in a loop.
// A fleet that reconnects once is over within one half minute, and so passes.
func connectionChurn(w *Window) verdict {
	if !w.up(sweepID) || !w.connections.known {
		return unknown
	}
	const span = 3 * bucketSpan
	busy := 0
	for _, b := range w.connections.growth {
		if w.clock.since(b.began) <= span && b.n > mostOpenings*int64(bucketSpan/time.Second) {
			busy++
		}
	}
	if busy < 2 {
		return ok
	}
	opened := w.connections.growth.sum(w.clock.now, span)
	f := w.clusterFinding(model.ConnectionChurn)
	f.Value, f.Unit = float64(opened), model.Connections
	f.Summary = fmt.Sprintf("%s opened in %s, over the limit of %d a second", f.Unit.Format(f.Value), model.Span(span), mostOpenings)
	f.Cause = "A client opens a connection for each message, or fails and reconnects without a pause."
	f.Fix = "Find its address in the broker's log, and make it keep one connection open."
	return breach(f)
}
