package dlq

import (
	"context"
	"io"
)

// pickLimit sizes batches so that a limit is met without taking much beyond it.
type pickLimit struct {
	limit, picked, skipped int
}

func (l *pickLimit) wants() int {
	switch {
	case l.limit == 0:
		return MaxBatch
	case l.picked >= l.limit:
		return 0
	}
	return l.limit - l.picked + l.skipped
}

type peeker struct {
	pickLimit
	*session
	outcome *Outcome
	visit   func(*Message, Origin) error
}

func (p *peeker) handle(_ context.Context, part []*takenMessage) error {
	for _, m := range part {
		if p.wants() == 0 {
			break
		}
		origin := p.Origin(m.Message)
		owned := p.owns(m.Message, origin)
		if !owned {
			p.outcome.NotOwned++
		}
		if !owned || !p.Filter.Picks(m.Message, origin, p.start) {
			p.skipped++
			continue
		}
		if err := p.visit(m.Message, origin); err != nil {
			return err
		}
		p.picked++
		p.resetTimeout()
	}
	return nil
}

// Peek shows visit each message that the options pick, and leaves all in the queue.
func (q *Queue) Peek(ctx context.Context, options Options, visit func(*Message, Origin) error) (Outcome, error) {
	s, err := q.open(ctx, options)
	if err != nil {
		return Outcome{}, err
	}
	outcome := s.outcome()
	p, err := s.begin(ctx, &outcome, keepsMessages)
	if err == nil {
		err = p.run(ctx, &peeker{pickLimit: pickLimit{limit: options.Limit}, session: s, outcome: &outcome, visit: visit})
	}
	return outcome, s.close(err)
}

// Exported is what an export did.
type Exported struct {
	Outcome
	Exported int `json:"exported"`
}

// Export writes the picked messages to w as JSON Lines, and leaves all in the queue.
func (q *Queue) Export(ctx context.Context, options Options, w io.Writer) (result Exported, err error) {
	result.Outcome, err = q.Peek(ctx, options, func(m *Message, _ Origin) error {
		result.Exported++
		return writeLine(w, m)
	})
	return result, err
}
