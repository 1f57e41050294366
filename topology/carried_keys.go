package topology

import "slices"

// needsCarriedKeys reports whether q is a delay queue that sends each message to the queue that its key names,
// although its bindings do not show the keys. Its route depends on the dead letters that it gets.
func (q *queue) needsCarriedKeys(keys []key) bool {
	isPattern := func(k key) bool { return k.pattern }
	return q.hasTTL() && q.Effective.DeadLetterExchange.Is("") && slices.ContainsFunc(keys, isPattern)
}

// feeder is a route that leads to a queue, and the keys with which it does.
type feeder struct {
	*route
	arrival
}

// keyCarrier finds the keys of the dead letters that a delay queue gets.
type keyCarrier struct {
	*tracer
	feeders map[*queue][]feeder
	// steps bounds the work for a whole vhost.
	steps int
}

func (t *tracer) newKeyCarrier() *keyCarrier {
	c := &keyCarrier{t, map[*queue][]feeder{}, minSharedSteps + sharedStepsPerObject*len(t.queues)}
	for _, r := range t.routes {
		for _, a := range r.arrivals {
			if a.to.hasTTL() {
				c.feeders[a.to] = append(c.feeders[a.to], feeder{r, a})
			}
		}
	}
	return c
}

// keys returns the keys of q's dead letters. If only dead-letter routes lead to a delay queue, the keys that they
// carry replace the patterns of its bindings.
func (c *keyCarrier) keys(q *queue, depth int) []key {
	own := c.deadLetterKeys(nil, q)
	keys := slices.DeleteFunc(slices.Clone(own), func(k key) bool { return k.pattern })
	if len(keys) == len(own) || c.feeders[q] == nil || depth == maxCycleLength {
		return own
	}
	for _, b := range q.Bindings {
		if x := c.exchanges[b.Source]; !x.onDeadLetterRoute && x.keysThrough(b.RoutingKey).pattern {
			return own
		}
	}
	for _, f := range c.feeders[q] {
		for _, source := range f.sources {
			c.steps--
			if c.steps < 0 {
				return own
			}
			for _, k := range c.keys(source, depth+1) {
				if k.pattern || patternIncludes(f.key.text, k.text) {
					keys = append(keys, f.keyFor(k))
				}
			}
		}
	}
	if len(keys) == 0 {
		return own
	}
	return sortKeys(keys)
}
