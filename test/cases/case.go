// Package cases holds situations that operators meet, each with what Thumper must report. They run on a real broker
// against a real thumper serve. A case gives its times for the default timers, and a run can shorten them all.
package cases

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/thumper/thumper/model"
)

// Cluster and DefaultOwner are the names that a config must use.
const Cluster, DefaultOwner = "prod", "platform"

// Case is one situation. Its Name is also the name of its vhost and of its owner.
type Case struct {
	Name string
	// These are the contract of the queue "work". The default tier is critical. Keys are any others, as YAML.
	Tier                 model.Tier
	MaxSilence           time.Duration
	MaxLag, MinConsumers int
	Keys                 string
	// TwoNodes asks for a cluster.
	TwoNodes bool
	// Declare runs before Thumper starts. The default declares "work" as a classic queue.
	Declare func(*Env)
	// Start starts the clients. The case's time begins when it returns.
	Start func(*Env)
	// Fails puts a proxy in front of the management API, which answers 502 to the requests that it selects.
	// Such a case is a cluster of its own.
	Fails func(*http.Request) bool
	// Length is how long the case is watched. The default depends on the tier.
	Length time.Duration
	Want   Want
}

// Want is what Thumper must report. The zero value means no alert of any kind.
type Want struct {
	// One of Rules must be sent to the owner, in one incident that stays open until the case ends.
	Rules model.RuleSet
	// The alert is due after Within plus WithinFixed. Only the first is shortened with the timers.
	Within, WithinFixed time.Duration
	// Severity is checked if it is set.
	Severity model.Severity
	// Platform means that the default owner must hear of it, and not the case's.
	Platform bool
	// Cause must appear in the cause of such a finding, and stay there until the case ends.
	Cause string
	// Never must appear in no finding.
	Never string
	// FullWait means that the queue's wait must equal the time since the case began.
	FullWait bool
	// Loses is the cause for which messages-lost must be sent. Any other loss is a false alarm.
	Loses model.LossCause

	// QuietAfter allows alerts until that time, if there are no Rules.
	QuietAfter time.Duration
	// Blind must appear in a blind finding that is sent to the default owner, and that the metrics show.
	Blind string
	// Listed means that the gap must also be among the problems of thumper status.
	Listed bool
	// OwnerBlind means that the case's owner must get a blind finding too.
	OwnerBlind bool
	// MayAlert and MayBeBlind allow what the case neither needs nor forbids.
	MayAlert, MayBeBlind bool
}

// Timers says how fast a run is.
type Timers uint8

const (
	// ShortTimers fit every case into about a minute and a half.
	ShortTimers Timers = iota
	// DefaultTimers are those of a config that sets none.
	DefaultTimers
)

// tierTimes gives, for each tier, the factor by which ShortTimers are shorter, and the default Length.
var tierTimes = map[model.Tier]struct{ speedup, length time.Duration }{
	model.CriticalTier: {speedup: 3, length: 270 * time.Second},
	model.StandardTier: {speedup: 15, length: 22 * time.Minute},
}

// TierName is Tier or its default.
func (c *Case) TierName() model.Tier { return cmp.Or(c.Tier, model.CriticalTier) }

func (c *Case) length() time.Duration { return cmp.Or(c.Length, tierTimes[c.TierName()].length) }

// scale converts a time of the case to the timers of a run.
func (t Timers) scale(c *Case, d time.Duration) time.Duration {
	if t == DefaultTimers {
		return d
	}
	return (d / tierTimes[c.TierName()].speedup).Round(time.Millisecond)
}

func (c *Case) cluster() string {
	if c.Fails != nil {
		return c.Name
	}
	return Cluster
}

// Contract is the case's entry in the list of contracts.
func (c *Case) Contract(timers Timers) string {
	const format = "  - {queues: %s, cluster: %s, vhost: %s, owner: %[3]s, tier: %s"
	text := fmt.Sprintf(format, work, c.cluster(), c.Name, c.TierName())
	times := map[string]time.Duration{"max_silence": c.MaxSilence}
	if tier := model.TierContract(c.TierName()); timers != DefaultTimers {
		times["max_wait"], times["for"], times["resolve_after"] = tier.MaxWait, tier.For, tier.ResolveAfter
	}
	for key, value := range times {
		if value > 0 {
			text += fmt.Sprintf(", %s: %s", key, timers.scale(c, value))
		}
	}
	for key, value := range map[string]int{"max_lag": c.MaxLag, "min_consumers": c.MinConsumers} {
		if value > 0 {
			text += fmt.Sprintf(", %s: %d", key, value)
		}
	}
	if c.Keys != "" {
		text += ", " + c.Keys
	}
	return text + "}\n"
}
