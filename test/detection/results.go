package detection

import (
	"cmp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/cases"
)

// outcome is what one monitor sent about one case.
type outcome struct {
	// alerts are the posts to the right owner that start a message or mention someone. The first came after delay.
	alerts, replies int
	delay           time.Duration
	rightCause      bool
	// falseAlarms are the alerts about a healthy case, or before a fault began.
	falseAlarms int
	// gapNotices say only that a limit cannot be judged.
	gapNotices int
}

func isFault(c *cases.Case) bool { return c.Want.Rules != 0 }

func ownerOf(c *cases.Case) string {
	if c.Want.Platform {
		return cases.DefaultOwner
	}
	return c.Name
}

// score compares the notifications of a case's owner with the truth.
func score(c *cases.Case, began time.Time, received []notification) (o outcome) {
	var named model.RuleSet
	wrongLoss := false
	for _, n := range received {
		after := n.at.Sub(began)
		switch {
		case n.owner != ownerOf(c):
		case n.onlyBlind() && !c.Want.Rules.Has(model.Blind):
			o.gapNotices++
		case !isFault(c) && after < c.Want.QuietAfter && c.Want.QuietAfter > 0:
		case !isFault(c) || after < -startMargin:
			o.falseAlarms++
		default:
			named |= n.rules
			wrongLoss = wrongLoss || slices.ContainsFunc(n.losses, func(l model.LossCause) bool { return l != c.Want.Loses })
			if o.alerts == 0 {
				o.delay = max(after, 0)
			}
			if n.reply {
				o.replies++
			} else {
				o.alerts++
			}
		}
	}
	right := c.Want.Rules
	if c.Want.Loses != "" {
		right |= model.Rules(model.MessagesLost)
	}
	o.rightCause = named&right != 0 && !wrongLoss
	return o
}

// startMargin allows for an alert that comes before the command that caused the fault has returned.
const startMargin = 2 * time.Second

// results are the outcomes of a whole run.
type results struct {
	mu       sync.Mutex
	outcomes map[monitor]map[string]outcome
	// others counts the alerts to an owner who has no case on that broker. The notice of a restart is no alert.
	others map[monitor]int
}

func newResults() *results {
	r := &results{outcomes: map[monitor]map[string]outcome{}, others: map[monitor]int{}}
	for _, m := range monitors {
		r.outcomes[m] = map[string]outcome{}
	}
	return r
}

func (r *results) add(t testing.TB, m monitor, list []cases.Case, began map[string]time.Time, box *inbox) {
	r.mu.Lock()
	defer r.mu.Unlock()
	owners, all := map[string]time.Time{}, box.all()
	for i := range list {
		c := &list[i]
		o := score(c, began[c.Name], all)
		r.outcomes[m][c.Name], owners[ownerOf(c)] = o, began[c.Name]
		if isFault(c) && !o.rightCause && box.describe != nil {
			t.Logf("%s missed %s: %s", m, c.Name, box.describe(c.Name))
		}
	}
	slices.SortStableFunc(all, func(a, b notification) int { return cmp.Compare(a.owner, b.owner) })
	for _, n := range all {
		start, hasCase := owners[n.owner]
		if !hasCase {
			start = began[list[0].Name]
			if !n.reply && !n.onlyBlind() && n.rules != model.Rules(model.Restarted) {
				r.others[m]++
			}
		}
		t.Logf("%s | %s | %.0f s | %q", m, n.owner, n.at.Sub(start).Seconds(), n.text)
	}
}
