package audit

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// transientMessages reports messages that a durable classic queue keeps only
// until a restart. Quorum queues and streams write every message to disk.
func transientMessages(a *auditor, q *queue) {
	if q.Contract.Survives == model.SurvivesNothing || q.Type != model.Classic || !q.Durable {
		return
	}
	const fix = "Publish with delivery mode 2 (persistent), or use a quorum queue."
	s := q.stats
	depth := s.Depth()
	counted, transient := depth.Known && s.Persistent.Known, depth.Value-s.Persistent.Value
	// The two counts are sampled at different moments, so on a busy queue they
	// differ by chance. The sizes are sampled together, so they decide.
	sizesAgree := s.Persistent.Is(0) && !s.ReadyBytes.Is(0) ||
		s.PersistentBytes.Known && s.ReadyBytes.Value > s.PersistentBytes.Value
	apps := a.clients.appsWhere(q.ID, func(p *Publisher) bool { return p.Transient > 0 })
	unused := s.Counters.Known && s.Counters.Value.Published == 0
	switch {
	case counted && transient > 0 && sizesAgree:
		lost, all := display.Plural(transient, "transient message"), display.Plural(depth.Value, "message")
		f := a.breach(q, "a restart would lose "+lost+" of the "+all+" it holds", fix)
		f.Value, f.Unit = float64(transient), model.Messages
	case len(apps) > 0:
		a.breach(q, "it gets transient messages, which a restart would lose, from "+display.SomeOf(apps, maxListed), fix)
	case !counted || transient > 0:
		a.markUnknown()
	case depth.Value == 0 && !unused && len(a.clients.apps[q.ID]) == 0:
		a.markUnknown() // an empty queue does not show how its messages were published
	}
}
