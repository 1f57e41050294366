package dlq

import (
	"context"
	"io"
	"time"
)

// appetite sizes rounds so that a limit is met without taking much beyond it.
type appetite struct {
	limit, picked, passedOver int
}

func (a *appetite) wants() int {
	switch {
	case a.limit == 0:
		return Window
	case a.picked >= a.limit:
		return 0
	}
	return a.limit - a.picked + a.passedOver
}

type peeker struct {
	appetite
	*session
	start time.Time
	visit func(*Message, Origin) error
}

func (p *peeker) read(_ context.Context, round []*letter) error {
	for _, l := range round {
		if p.wants() == 0 {
			break
		}
		origin := p.Origin(l.Message)
		if !p.Filter.Picks(l.Message, origin, p.start) {
			p.passedOver++
			continue
		}
		if err := p.visit(l.Message, origin); err != nil {
			return err
		}
		p.picked++
		p.beat()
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
	p, err := s.begin(ctx, &outcome)
	if err == nil {
		err = p.serve(ctx, &peeker{appetite: appetite{limit: options.Limit}, session: s, start: time.Now(), visit: visit})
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
		return WriteLine(w, m)
	})
	return result, err
}
