package audit

import (
	"slices"

	"github.com/thumper/thumper/model"
)

// setting is a contract key that applies only to some queues.
type setting struct {
	key string
	// on is false for a value such as off, which asks for nothing.
	on      func(*model.Contract) bool
	applies func(*model.Profile) bool
	// onStreams says more about why it does not apply to a stream.
	onStreams string
}

const (
	noBacklog  = ", and a stream's length is not a backlog: it keeps the messages that were read"
	noWait     = noBacklog + " (max_wait only gives max_processing its default)"
	noFailures = ", which keeps a message whether or not a consumer fails"
	noLosses   = ", which removes messages only by its retention"
)

var settings = []setting{
	{"max_ready", func(c *model.Contract) bool { return c.MaxReady.Known }, (*model.Profile).OwnLimits, noBacklog},
	{"max_unacked", func(c *model.Contract) bool { return c.MaxUnacked.Known }, (*model.Profile).OwnLimits, ""},
	{"min_consumers", func(c *model.Contract) bool { return c.MinConsumers.Known }, (*model.Profile).OwnLimits, ""},
	{"max_wait", func(c *model.Contract) bool { return c.MaxWait > 0 }, limitsWait, noWait},
	{"max_processing", func(c *model.Contract) bool { return c.MaxProcessing > 0 }, limitsProcessing, ""},
	{"max_lag", func(c *model.Contract) bool { return c.MaxLag.Known }, hasLag, ""},
	{"max_silence", func(c *model.Contract) bool { return c.MaxSilence > 0 }, isPublishedTo, ""},
	{"max_dead_letters", func(c *model.Contract) bool { return c.MaxDeadLetters.On() }, countsDeadLetters, noFailures},
	{"max_lost", func(c *model.Contract) bool { return c.MaxLost.Known }, isNotStream, noLosses},
	{"max_error_ratio", func(c *model.Contract) bool { return c.MaxErrorRatio.Known }, isNotDLQ, ""},
	{"max_retry_ratio", func(c *model.Contract) bool { return c.MaxRetryRatio.Known }, isWork, ""},
	{"publish", func(c *model.Contract) bool { return c.Publish == model.PublishConfirmed }, isPublishedTo, ""},
	{"ack", func(c *model.Contract) bool { return c.Ack == model.AckAfterWork }, isNotDLQ, ""},
	{"failures", func(c *model.Contract) bool { return c.Failures == model.FailuresDeadLetter }, isNotStream, noFailures},
	{"tap", func(c *model.Contract) bool { return c.Tap }, canHaveTap, noFailures},
	{"on_demand", func(c *model.Contract) bool { return c.OnDemand }, countsConsumers, ""},
	{"holds_messages", func(c *model.Contract) bool { return c.HoldsMessages }, canHoldMessages, ""},
}

func isWork(p *model.Profile) bool           { return p.Role == model.WorkRole }
func isNotDLQ(p *model.Profile) bool         { return p.Role != model.DeadLetterRole }
func isNotStream(p *model.Profile) bool      { return p.Role != model.StreamRole }
func isPublishedTo(p *model.Profile) bool    { return isWork(p) || p.Role == model.StreamRole }
func canHaveTap(p *model.Profile) bool       { return isWork(p) || p.Role == model.DeadLetterRole }
func hasLag(p *model.Profile) bool           { return p.Type == model.Stream }
func limitsProcessing(p *model.Profile) bool { return p.NeedsConsumers() || hasLag(p) }

func countsConsumers(p *model.Profile) bool {
	return p.NeedsConsumers() || p.OwnLimits() || p.Limits().Lag.Known
}

// canHoldMessages includes streams, which do what the setting asks for without it.
func canHoldMessages(p *model.Profile) bool { return p.OwnLimits() || p.Role == model.StreamRole }

// limitsWait includes a retry queue without a TTL of its own, where one message can hold up the others.
func limitsWait(p *model.Profile) bool {
	return p.NeedsConsumers() || p.Role == model.RetryRole && !p.HoldsMessages() && !p.Effective.MessageTTL.Known
}

func countsDeadLetters(p *model.Profile) bool {
	return isNotStream(p) && (isNotDLQ(p) || !p.HoldsMessages())
}

// limitIgnored reports each setting that a contract writes for a queue, and that no rule will ever use for it.
func limitIgnored(a *auditor, q *queue) {
	c := q.Contract
	if len(c.OwnKeys) == 0 {
		return
	}
	for i := range settings {
		s := &settings[i]
		if !s.on(c) || s.applies(q.Profile) || !slices.Contains(c.OwnKeys, s.key) || !a.writtenFor(q, s) {
			continue
		}
		reason, fix := whyIgnored(q, s)
		a.ignored(q, s.key, reason, fix)
	}
	if q.Limits().DeadLetterShare.Known && len(q.SourceQueues) == 0 && slices.Contains(c.OwnKeys, "max_dead_letters") {
		a.ignored(q, "max_dead_letters", "it is a share, and no work queue is known to send its failures here",
			"Use a count or a rate, or name this queue under dead_letter_queue in its work queue's contract.")
	}
	if len(c.Rules) > 0 {
		ruleSettingsIgnored(a, q)
	}
}

func (a *auditor) ignored(q *queue, key, reason, fix string) {
	a.breach(q, key+" in the contract at "+q.Contract.Source+" has no effect, because "+reason, fix).Part = key
}

func whyIgnored(q *queue, s *setting) (reason, fix string) {
	remove := "Remove " + s.key + ", or give the queue a contract without it."
	named := *q.Profile
	named.NamedExactly = true
	switch {
	case s.key == "rules.stream-lag":
		return "it is not a stream", remove
	case s.key == "max_lag":
		return "it is not a stream", "Use max_ready or max_wait to limit a queue's backlog. " + remove
	case q.Role == model.StreamRole && (s.key == "max_ready" || s.key == "max_wait"):
		return "it is a stream" + s.onStreams, "Use max_lag to limit how far its consumers may be behind. " + remove
	case q.Role == model.StreamRole:
		return "it is a stream" + s.onStreams, remove
	case s.applies(&named):
		return "it is a " + string(q.Role) + " queue that only a glob matches", "Name the queue exactly, with no glob."
	case q.HoldsMessages() && (isWork(q.Profile) || s.key == "max_dead_letters" || s.key == "rules.dead-letters"):
		return "the contract also says holds_messages", "Remove " + s.key + " or holds_messages."
	}
	return "it is a " + string(q.Role) + " queue", remove + " If it is a work queue, set role: work."
}

// writtenFor reports whether the setting is meant for this queue. It is not if the queue only shares the contract of
// its work queue, or if a glob brings the setting that also matches a queue that can use it.
func (a *auditor) writtenFor(q *queue, s *setting) bool {
	if a.sharesContract(q) {
		return false
	}
	return q.NamedExactly || slices.ContainsFunc(q.Contract.Queues, func(glob model.Glob) bool {
		return glob.Match(q.ID.Name) && !a.globs.isBroad(a.Inventory, globSetting{q.Contract, glob, s})
	})
}

// sharesContract reports whether the queue has the same contract as one of its work queues.
func (a *auditor) sharesContract(q *queue) bool {
	return slices.ContainsFunc(q.SourceQueues, func(id model.QueueID) bool {
		source := a.Inventory.Profile(id)
		return source != nil && source.Contract == q.Contract
	})
}

// globSetting is one setting, as one of a contract's globs brings it.
type globSetting struct {
	contract *model.Contract
	glob     model.Glob
	setting  *setting
}

// globCache keeps the audit from searching all queues for each stream. It is filled on first use.
type globCache struct {
	broad      map[globSetting]bool
	byContract map[*model.Contract][]*model.Profile
}

// isBroad reports whether the glob matches any queue that could use the setting, even one with another contract.
func (c *globCache) isBroad(inventory *model.Inventory, g globSetting) bool {
	if broad, ok := c.broad[g]; ok {
		return broad
	}
	if c.broad == nil {
		c.broad, c.byContract = map[globSetting]bool{}, map[*model.Contract][]*model.Profile{}
		for _, p := range inventory.Profiles {
			c.byContract[p.Contract] = append(c.byContract[p.Contract], p)
		}
	}
	parts := g.glob.Parts()
	canUse := func(p *model.Profile) bool {
		return model.MatchParts(parts, p.ID.Name) && g.contract.Vhost.Match(p.ID.Vhost) && g.setting.applies(p)
	}
	// One of the contract's own queues usually decides, which saves a search of all queues.
	c.broad[g] = slices.ContainsFunc(c.byContract[g.contract], canUse) || slices.ContainsFunc(inventory.Profiles, canUse)
	return c.broad[g]
}
