package model

import (
	"strings"
	"time"
)

// Thumper's own objects on a broker start with OwnPrefix. All but a drill's are never judged.
const (
	OwnPrefix   = "thumper."
	TapPrefix   = OwnPrefix + "tap."
	DrillPrefix = OwnPrefix + "drill."
)

// DrillQueue names a drill's queue. The name carries the owner, so that a
// running Thumper knows whom to tell without a change to its config.
func DrillQueue(run, part, owner string) string { return DrillPrefix + run + "." + part + "@" + owner }

// DrillUnrouted ends the part of a drill's queue that an alternate exchange fills.
const DrillUnrouted = "unrouted"

// DrillContract returns the contract of a queue that DrillQueue named. It is
// quick to fire and to resolve, mentions nobody, and promises nothing to audit.
func DrillContract(queue string) (*Contract, bool) {
	name, owner, ok := strings.Cut(queue, "@")
	if !ok || !strings.HasPrefix(queue, DrillPrefix) {
		return nil, false
	}
	c := TierContract(CriticalTier)
	c.Source, c.Owner, c.Severity = "drill", owner, Warning
	c.For, c.ResolveAfter = time.Second, time.Second
	c.Disable = AuditRules | Rules(QueueMissing, BindingLost)
	if strings.HasSuffix(name, "."+DrillUnrouted) {
		c.MaxUnroutable = Some[int64](0) // without a limit it would wait for a digest
	}
	return &c, true
}

// Drill reports whether the subject belongs to a drill.
func (s Subject) Drill() bool {
	return s.Kind == QueueSubject && strings.HasPrefix(s.Name, DrillPrefix)
}
