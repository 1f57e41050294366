package rules

import (
	"fmt"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// A cluster has churn if it opens more than maxOpenedPerSecond connections in minBusyBuckets of the recent buckets.
const (
	maxOpenedPerSecond = 50
	minBusyBuckets     = 2
)

// connectionChurn reports clients that open a connection for each message, or reconnect in a loop.
// Many clients that reconnect once fill only one bucket, so that is healthy.
func connectionChurn(w *window.Window) verdict {
	if !w.Sweep.Up || !w.Snapshot.Broker.ConnectionsOpened.Known {
		return unknown
	}
	totals, busy := w.ConnectionsOpened, 0
	for i, to := range totals[1:] {
		if float64(to.Value-totals[i].Value) > maxOpenedPerSecond*to.Start.Sub(totals[i].Start).Seconds() {
			busy++
		}
	}
	if busy < minBusyBuckets {
		return healthy
	}
	f := w.Finding(model.ConnectionChurn)
	f.Value, f.Unit = float64(totals.Last().Value-totals[0].Value), model.Connections
	f.Summary = fmt.Sprintf("%s opened in %s, over the limit of %d a second",
		display.Value(f.Unit, f.Value), display.Duration(totals.Last().Start.Sub(totals[0].Start)), maxOpenedPerSecond)
	f.Cause = "A client opens a connection for each message, or fails and reconnects without a pause."
	f.Fix = "Find its address in the broker's log, and make it keep one connection open."
	return breach(f)
}
