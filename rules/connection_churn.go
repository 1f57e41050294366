package rules

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// mostOpenings is how many connections a second a cluster may open, half minute after half minute.
const mostOpenings = 50

// connectionChurn reports clients that open a connection for each message, or reconnect in a loop.
// A fleet that reconnects once is over within one half minute, and so passes.
func connectionChurn(w *Window) verdict {
	marks := w.connections.marks
	if !w.up(sweepID) || !w.connections.known {
		return unknown
	}
	busy := 0
	for i, to := range marks[1:] {
		if from := marks[i]; float64(to.total-from.total) > mostOpenings*to.at.Sub(from.at).Seconds() {
			busy++
		}
	}
	if busy < 2 {
		return ok
	}
	first, last := marks[0], marks[len(marks)-1]
	f := w.clusterFinding(model.ConnectionChurn)
	f.Value, f.Unit = float64(last.total-first.total), model.Connections
	f.Summary = fmt.Sprintf("%s opened in %s, over the limit of %d a second", display.Value(f.Unit, f.Value), display.Duration(last.at.Sub(first.at)), mostOpenings)
	f.Cause = "A client opens a connection for each message, or fails and reconnects without a pause."
	f.Fix = "Find its address in the broker's log, and make it keep one connection open."
	return breach(f)
}

// openings is the count of opened connections at the ends of the last three
// half minutes, or of the last three sweeps if those are further apart.
type openings struct {
	counter
	known bool
	marks []mark
}

type mark struct {
	at    time.Time
	total int64
}

func (o *openings) observe(now time.Time, opened model.Count) {
	o.known = opened.Known
	if !o.known {
		return
	}
	o.counter.observe(opened.Value)
	if len(o.marks) == 0 || now.Sub(o.marks[len(o.marks)-1].at) >= bucketSpan {
		o.marks = append(o.marks[max(len(o.marks)-3, 0):], mark{now, o.total})
	}
}
