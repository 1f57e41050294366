package notify

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

// lossBackoff is the wait between two replies about further losses, so that a slow series does not fill a channel.
var lossBackoff = retry.Backoff{Min: 2 * time.Minute, Max: 30 * time.Minute}

// lossCounts follows the lost messages of one incident.
type lossCounts struct {
	// Count is the latest, and RoseAt is when it last rose. Findings is the number of findings that it adds up.
	Count    int64     `json:"count"`
	Findings int       `json:"findings"`
	RoseAt   time.Time `json:"rose,omitzero"`
	// Notified is the count at the latest post. Waiting means that a new loss waits for lossBackoff.
	Notified int64 `json:"notified"`
	Waiting  bool  `json:"waiting,omitempty"`
	// Replies counts the posts about further losses, of which the latest was at RepliedAt.
	Replies   int       `json:"replies,omitempty"`
	RepliedAt time.Time `json:"replied,omitzero"`
}

// countLosses adds up the findings of messages-lost, including those that have ended.
func countLosses(incident *model.Incident) (count int64, findings int) {
	for i := range incident.Findings {
		if f := &incident.Findings[i]; f.Rule == model.MessagesLost {
			count, findings = count+int64(f.Value), findings+1
		}
	}
	return count, findings
}

// detectFurtherLoss records a loss that follows a pause or has a new cause, and a large growth of one that goes on.
// Other growth only edits the message, because the count of one loss rises for some sweeps while it is proven.
func (p *planner) detectFurtherLoss(now time.Time, d *delivery, previous *model.Incident) {
	before, l := d.Losses, &d.Losses
	if !previous.Open() {
		*l = lossCounts{}
	}
	count, findings := countLosses(d.Incident)
	if count > l.Count {
		l.Waiting = l.Waiting || findings > l.Findings || clock.Elapsed(now, l.RoseAt, burstLength)
		l.RoseAt = now
	}
	l.Count, l.Findings = count, findings
	grew := count >= growthFactor*max(l.Notified, 1) && clock.Elapsed(now, d.RemindedAt, burstLength)
	switch {
	case !d.notifiedOpen() || !d.Notified.Rules.Has(model.MessagesLost) || d.Worse != "" || count <= l.Notified:
		// There is nothing new, or the post that is pending will have it.
		l.Notified, l.Waiting = count, false
	case grew || l.Waiting && (l.Replies == 0 || clock.Elapsed(now, l.RepliedAt, lossBackoff.Delay(l.Replies))):
		d.Worse = "More messages were lost."
		if l.Notified > 0 {
			d.Worse = fmt.Sprintf("More messages were lost: %s in all, up from %s at the last notification.",
				display.Value(model.Messages, float64(count)), display.Value(model.Messages, float64(l.Notified)))
		}
		l.Notified, l.Waiting, l.Replies, l.RepliedAt = count, false, l.Replies+1, now
	}
	if before != *l {
		p.markChanged(d)
	}
}
