package window

import (
	"time"

	"github.com/thumper/thumper/model"
)

// contractOf returns the contract under which the finding's rule is judged now, or nil if there is none.
func (w *Window) contractOf(f *model.Finding) *model.Contract {
	switch s := f.Subject; {
	case s.Kind == model.QueueSubject:
		q := w.queueOf(f)
		if q != nil && q.Subject != s { // it is a shared DLQ, and the finding is about one source's part
			q = w.byID[model.QueueID{Vhost: s.Vhost, Name: s.Name}]
		}
		if q != nil {
			return q.Contract
		}
	case s.Kind == model.VhostSubject && f.Rule == model.Unroutable && w.Vhosts[s.Name] != nil:
		return w.Vhosts[s.Name].Strictest
	case s.Kind == model.AppSubject && w.app(s.Name) != nil:
		for _, t := range w.app(s.Name).Targets(AllRecent) {
			if c := t.Contract(); t.Finding(c, f.Rule).Part == f.Part {
				return c
			}
		}
	}
	return nil
}

// loosened reports whether one of the limits of the latest breach is now off or higher.
func (w *Window) loosened(f *model.Finding, record model.BreachRecord) bool {
	c := w.contractOf(f)
	if c == nil {
		return false
	}
	now := limitsOf(c, f)
	for key, limit := range record.Limits {
		if value, on := now[key]; !on || value > limit {
			return true
		}
	}
	return false
}

// limitsOf lists the settings of a contract that can end the finding, as model.BreachRecord holds them.
func limitsOf(c *model.Contract, f *model.Finding) map[string]float64 {
	limits := map[string]float64{}
	set := func(key string, value float64, on bool) {
		if on {
			limits[key] = value
		}
	}
	count := func(key string, limit model.Count) { set(key, float64(limit.Value), limit.Known) }
	duration := func(key string, limit time.Duration) { set(key, limit.Seconds(), limit > 0) }
	aboveBestEffort := func() { set("tier", 0, c.Tier != model.BestEffortTier) }

	set("disable", 0, !c.Disable.Has(f.Rule))
	switch f.Rule {
	case model.Backlog:
		count("max_ready", c.MaxReady)
	case model.Unacked:
		count("max_unacked", c.MaxUnacked)
	case model.Wait:
		duration("max_wait", c.MaxWait)
	case model.Stalled:
		duration("max_processing", c.MaxProcessing)
	case model.FallingBehind:
		count("max_ready", c.MaxReady)
		duration("max_wait", c.MaxWait)
	case model.NoConsumers:
		// Without min_consumers, a queue needs a consumer only while it has work. That is between 0 and 1.
		const unset = -0.5
		set("min_consumers", unset, true)
		set("min_consumers", -float64(c.MinConsumers.Value), c.MinConsumers.Known)
		set("on_demand", 0, !c.OnDemand)
		aboveBestEffort()
	case model.RedeliveryLoop:
		if f.Unit == model.Seconds {
			duration("max_processing", c.MaxProcessing)
		} else {
			aboveBestEffort()
		}
	case model.QueueFull, model.RetryStorm:
		aboveBestEffort()
	case model.StreamLag:
		if f.Unit == model.Messages {
			count("max_lag", c.MaxLag)
			set("on_demand", 0, !c.OnDemand)
		} else {
			duration("max_processing", c.MaxProcessing)
		}
	case model.DeadLetters:
		// Limits of different forms or periods cannot be compared, so each has a key of its own.
		limit, key := c.MaxDeadLetters, "max_dead_letters"
		if limit.Per > 0 {
			key += "/" + limit.Per.String()
		}
		count(key, limit.Count)
		set(key+"%", limit.Share.Value, limit.Share.Known)
	case model.Unroutable:
		if f.Limit.Known {
			count("max_unroutable", c.MaxUnroutable)
		}
	case model.SilentPublisher:
		duration("max_silence", c.MaxSilence)
	case model.ConfirmLatency:
		duration("max_confirm_p99", c.MaxConfirmP99)
	case model.ConsumerErrors:
		set("max_error_ratio", c.MaxErrorRatio.Value, c.MaxErrorRatio.Known)
	case model.Retries:
		set("max_retry_ratio", c.MaxRetryRatio.Value, c.MaxRetryRatio.Known)
	case model.EarlyAck:
		set("ack", 0, c.Ack == model.AckAfterWork)
	}
	return limits
}
