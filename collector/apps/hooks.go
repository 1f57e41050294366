package apps

import (
	"cmp"

	"github.com/thumper/thumper/model"
)

// other stands for every label value beyond the hooks' limits.
const other = "_other"

func hooksQueue(s sample) string {
	if s.label("queue") == other || s.label("vhost") == other {
		return ""
	}
	return s.label("queue")
}

// hooksDestination treats a missing label as an empty one, because Prometheus drops those.
func hooksDestination(s sample) (to destination) {
	if exchange := s.label("exchange"); exchange != other && s.label("vhost") != other {
		to.exchange = model.Some(exchange)
		if key := s.label("routing_key"); key != other {
			to.key = model.Some(key)
		}
	}
	return to
}

func hooksConsumed(c *model.Consuming, s sample) {
	c.Handled += s.rise
	c.Retried.Known, c.EarlyAcks.Known = true, true // Their series do not exist until they are above 0.
	switch s.label("outcome") {
	case "error", "panic", "reject", "requeue":
		c.Failed += s.rise
	}
}

func hooksErrors(c *model.Consuming, s sample) {
	addClass(c, cmp.Or(s.label("class"), "error"), s.rise)
}

func hooksRetries(c *model.Consuming, s sample) { c.Retried = model.Some(c.Retried.Value + s.rise) }

func hooksEarlyAcks(c *model.Consuming, s sample) {
	c.EarlyAcks = model.Some(c.EarlyAcks.Value + s.rise)
}

func hooksPublished(p *publishing, s sample, to destination) {
	p.Published += s.rise
	p.used.add(to.key, s.value)
	switch s.label("outcome") {
	case "nacked":
		p.Nacked += s.rise
		p.nacked.add(to.key, s.rise)
	case "returned":
		p.Returned += s.rise
		p.returned.add(to.key, s.rise)
	case "lost":
		p.Lost += s.rise
	case "failed":
		p.Failed += s.rise
	case "unconfirmed":
		p.Unconfirmed += s.rise
	}
}

func hooksTransient(p *publishing, s sample, _ destination) { p.Transient += s.rise }

func hooksOldest(p *publishing, s sample, _ destination) {
	p.OldestUnconfirmed = max(p.OldestUnconfirmed, s.value)
}
