package dlq

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
)

const (
	// Rounds start at one message and grow by this factor, as their size in bytes allows.
	growth     = 16
	roundBytes = 32 << 20
	// Priorities let our copies overtake, but a quorum queue serves the others every third time.
	mostCopiesInARow = 8
)

// letter is a message in hand.
type letter struct {
	*Message
	// moved is set once the broker has confirmed that another queue has it.
	moved bool
}

// reader is what a pass serves.
type reader interface {
	// wants is the most messages that the next round should bring; 0 is enough.
	wants() int
	read(ctx context.Context, round []*letter) error
}

// Outcome is what a pass over a queue did.
type Outcome struct {
	Cluster string `json:"cluster"`
	Vhost   string `json:"vhost"`
	Queue   string `json:"queue"`
	Method  Method `json:"method,omitempty"`
	// Depth is the ready messages at the start, and Remaining those at the end.
	Depth     int `json:"depth"`
	Read      int `json:"read"`
	Remaining int `json:"remaining"`
	// Consumers are others on the queue. What they hold cannot be read.
	Consumers int `json:"consumers"`
	// Cleared counts the temporary exchanges of killed runs that were removed.
	Cleared int `json:"leftovers_cleared"`
	// Incomplete says which messages should have been read, and were not.
	Incomplete string `json:"incomplete,omitempty"`
}

// pass goes once through the messages that a queue holds at its start.
type pass struct {
	*session
	approach
	*Outcome
	hand hand
	cuts cuts
	// earlier is the number of cuts that messages at the head may still bear.
	earlier int
	// taken counts all deliveries, seen those that were not our own copies, and rotated the copies made.
	taken, seen, rotated, copiesInARow int
	// unsure is set while the broker may have delivered something that is not settled.
	unsure bool
	// doubt is set if Depth may leave out messages that were on their way back.
	doubt bool
}

func (s *session) outcome() Outcome {
	return Outcome{Cluster: s.Cluster.Name, Vhost: s.ID.Vhost, Queue: s.ID.Name, Cleared: s.cleared}
}

// begin decides how to read, and touches no message.
func (s *session) begin(ctx context.Context, outcome *Outcome) (*pass, error) {
	p := &pass{session: s, Outcome: outcome, cuts: cuts{control: &s.control, prefix: s.prefix}}
	p.hand = hand{control: &s.control, queue: s.ID.Name, beat: s.beat}
	if err := p.cuts.load(); err != nil {
		return nil, err
	}
	now, err := p.steady(ctx)
	if err != nil {
		return nil, err
	}
	p.Depth, p.Remaining, p.Consumers, p.earlier = now.Messages, now.Messages, now.Consumers, p.cuts.count
	p.approach, err = s.approach(standing{ready: now.Messages, consumers: now.Consumers, cuts: p.earlier}, s.RiskLastDelivery)
	if p.Depth == 0 && p.method != Browse {
		p.method = Hold
		return p, p.cuts.lower(0)
	}
	if p.Method = p.method; err != nil || p.method != Rotate {
		return p, err
	}
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	_, err = s.outlet(s.ID.Name)
	return p, err
}

// forgive forgets the earlier cuts once no message can bear them. Those that
// were given back come first, and are never more than a window.
func (p *pass) forgive(done bool) error {
	if p.earlier == 0 || p.method != Rotate || !done && p.seen < Window {
		return nil
	}
	if p.seen < Window { // a surplus may be messages that came back late
		if now, err := p.control.Ask(p.ID.Name); err != nil || now.Messages > p.expected() {
			return err
		}
	}
	p.earlier = 0
	return p.cuts.lower(1)
}

// serve feeds r, and leaves every message that r did not move in the queue.
func (p *pass) serve(ctx context.Context, r reader) error {
	if p.method == Browse {
		return p.browse(ctx, r)
	}
	var err error
	if p.method == Rotate {
		err = p.cuts.add()
	} else if p.Depth > 0 {
		err = p.control.mark(p.heldMark())
	}
	if err != nil {
		return err
	}
	if err = p.rounds(ctx, r); err == nil && r.wants() > 0 {
		err = p.checkWhole()
	}
	return cmp.Or(err, p.end())
}

// end gives back what is held, and removes the marks that no longer apply.
func (p *pass) end() error {
	remaining, allBack, err := p.hand.release(p.Consumers == 0)
	if err != nil {
		return err
	}
	p.Remaining = remaining
	if p.method == Rotate && !p.unsure {
		if err := p.cuts.lower(p.earlier); err != nil {
			return err
		}
	}
	if !allBack {
		return nil
	}
	return p.control.DeleteExchange(p.heldMark())
}

func (p *pass) rounds(ctx context.Context, r reader) error {
	for size := 1; p.seen < p.Depth && p.copiesInARow < mostCopiesInARow; {
		if err := ctx.Err(); err != nil {
			return err
		}
		n, to := min(size, p.window, p.Depth-p.seen), r
		switch wants := r.wants(); {
		case wants > 0:
			n = min(n, wants)
		case p.outOfOrder():
			to = nil
		default:
			return nil
		}
		if int64(p.earlier) >= p.limit {
			n = 1
		}
		p.unsure = true
		round, err := p.hand.take(ctx, n)
		if err != nil {
			p.rescue(round)
			return err
		}
		if err := p.handle(ctx, round, to); err != nil {
			return err
		}
		p.progress(p.seen, p.Depth)
		if err := p.forgive(len(round) < n || p.seen == p.Depth); err != nil {
			return err
		}
		if len(round) < n {
			break
		}
		largest := 1
		for i := range round {
			largest = max(largest, len(round[i].Body))
		}
		size = max(1, min(size*growth, Window, roundBytes/largest))
	}
	return nil
}

// outOfOrder reports whether stopping here would change the queue's order, which
// going on to its end restores. A replay then picks what its dry run did.
func (p *pass) outOfOrder() bool {
	holding := len(p.hand.full) > 0 || p.hand.current.held > 0
	return p.rotated > 0 || holding && p.Type == model.Quorum && p.Depth <= keptInOrder
}

// handle shows a round to r, unless that is nil, and settles it even if r fails.
func (p *pass) handle(ctx context.Context, round []amqp.Delivery, r reader) error {
	letters := make([]*letter, len(round))
	fresh := make([]*letter, 0, len(round))
	last := make([]bool, len(round))
	for i := range round {
		last[i] = p.onLastDelivery(&round[i])
		letters[i] = &letter{Message: received(&round[i], p.Type)}
		if p.copiesInARow++; !strings.HasPrefix(round[i].Exchange, p.prefix+".via."+p.run) {
			fresh, p.copiesInARow = append(fresh, letters[i]), 0
		}
	}
	p.taken += len(round)
	p.seen += len(fresh)
	var readErr error
	if r != nil {
		p.Read += len(fresh)
		readErr = r.read(ctx, fresh)
	}
	var rotateErr error
	if p.method == Rotate {
		rotateErr = p.rotate(letters)
	}
	var tags []uint64
	for i, l := range letters {
		if l.moved {
			tags = append(tags, round[i].DeliveryTag)
		} else if last[i] && p.Rescue != nil {
			p.Rescue(l.Message)
		}
	}
	if err := p.hand.ack(tags); err != nil {
		return err
	}
	if p.unsure = rotateErr != nil; readErr != nil {
		return readErr
	}
	return rotateErr
}

// rotate copies to the tail each letter that did not move.
func (p *pass) rotate(letters []*letter) (failure error) {
	tail := p.outlets[p.ID.Name]
	parcels := make([]parcel, len(letters))
	for i, l := range letters {
		if !l.moved {
			parcels[i] = tail.send(l.RoutingKey, l.kept(p.session.Cluster.Username))
		}
	}
	for i, l := range letters {
		if l.moved {
			continue
		}
		if err := parcels[i].arrived(); err != nil {
			failure = fmt.Errorf("putting a message back: %w", err)
			continue
		}
		l.moved = true
		p.rotated++
		p.beat()
	}
	return failure
}

// onLastDelivery reports whether giving d back may delete it, as after other tools' peeks.
func (p *pass) onLastDelivery(d *amqp.Delivery) bool {
	return p.method == Rotate && whole(d.Headers[deliveryCountHeader]) >= p.limit
}

func (p *pass) rescue(round []amqp.Delivery) {
	for i := range round {
		if p.Rescue != nil && p.onLastDelivery(&round[i]) {
			p.Rescue(received(&round[i], p.Type))
		}
	}
}

// expected is how many messages would be ready if none had arrived.
func (p *pass) expected() int { return p.Depth - p.taken + p.rotated }
