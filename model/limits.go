package model

// Limits are the limits of a contract that apply to a queue in its role. A retry or
// dead-letter queue inherits its work queue's contract, but not its limits.
type Limits struct {
	Ready       Count          `json:"max_ready"`
	Unacked     Count          `json:"max_unacked"`
	Lag         Count          `json:"max_lag"`
	Wait        Maybe[float64] `json:"max_wait_seconds"`
	Consumers   Count          `json:"min_consumers"`
	DeadLetters Count          `json:"max_dead_letters"`
	Lost        Count          `json:"max_lost"`
	// One of these replaces DeadLetters if max_dead_letters is a rate or a share.
	DeadLetterRate  Maybe[float64] `json:"max_dead_letters_per_second,omitzero"`
	DeadLetterShare Maybe[float64] `json:"max_dead_letters_ratio,omitzero"`
}

// Limits returns the limits that apply to the queue.
func (p *Profile) Limits() (limits Limits) {
	c := p.Contract
	unlessDisabled := func(rule Rule, limit Count) Count {
		limit.Known = limit.Known && !c.Disable.Has(rule)
		return limit
	}
	if p.OwnLimits() {
		limits.Ready, limits.Unacked = unlessDisabled(Backlog, c.MaxReady), unlessDisabled(Unacked, c.MaxUnacked)
		limits.Consumers = unlessDisabled(NoConsumers, c.MinConsumers)
	}
	if p.Type == Stream {
		limits.Lag = unlessDisabled(StreamLag, c.MaxLag)
	} else {
		limits.Lost = unlessDisabled(MessagesLost, c.MaxLost)
	}
	switch limit := c.MaxDeadLetters; {
	case p.Role != DeadLetterRole || p.HoldsMessages() || c.Disable.Has(DeadLetters):
	case limit.Per > 0:
		limits.DeadLetterRate = Some(float64(limit.Count.Value) / limit.Per.Seconds())
	default:
		limits.DeadLetters, limits.DeadLetterShare = limit.Count, limit.Share
	}
	if p.NeedsConsumers() && c.MaxWait > 0 && !c.Disable.Has(Wait) {
		limits.Wait = Some(c.MaxWait.Seconds())
	}
	return limits
}

// ReadyLimit returns the lowest limit on the queue's ready messages, and the rule that checks it.
func (p *Profile) ReadyLimit() (Count, Rule) {
	limits, length := p.Limits(), p.Effective.MaxLength
	switch {
	case limits.DeadLetters.Known:
		return limits.DeadLetters, DeadLetters
	case length.Known && (!limits.Ready.Known || length.Value < limits.Ready.Value):
		return length, QueueFull
	}
	return limits.Ready, Backlog
}

// OwnLimits reports whether the contract's limits on counts are meant for this queue, and not only for its work queue.
func (p *Profile) OwnLimits() bool {
	return p.Role == WorkRole || p.NamedExactly && p.Role != StreamRole
}

// HoldsMessages reports whether the queue is meant to keep its messages.
func (p *Profile) HoldsMessages() bool {
	return p.Contract.HoldsMessages && p.OwnLimits() || p.KeepsCopies && p.Role == WorkRole && p.Contract.Role == ""
}

// NeedsConsumers reports whether consumers are meant to keep the queue short. A retry
// queue with a dead-letter exchange is meant to hold its messages, unless workers hold them.
func (p *Profile) NeedsConsumers() bool {
	consumedRetry := p.Role == RetryRole && (!p.Effective.DeadLetterExchange.Known || p.Workers.HoldDelayed)
	return !p.HoldsMessages() && (p.Role == WorkRole || consumedRetry)
}
