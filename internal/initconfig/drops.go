package initconfig

import (
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// drops names the queues of a contract that the broker drops messages from, and the causes.
type drops struct {
	queues []string
	Causes []model.LossCause
}

// declaredDrops returns the causes for which a queue without a dead-letter exchange is set up to lose messages.
func declaredDrops(p *model.Profile) (causes []model.LossCause) {
	s := p.Effective
	if s.DeadLetterExchange.Known || p.Type == model.Stream {
		return nil
	}
	if s.MessageTTL.Known {
		causes = append(causes, model.LostByExpiry)
	}
	if (s.MaxLength.Known || s.MaxLengthBytes.Known) && (s.Overflow == "" || s.Overflow == "drop-head") {
		causes = append(causes, model.LostByOverflow)
	}
	return causes
}

// add includes those of the names that drop messages. The queues must be sorted by name.
func (d *drops) add(names []string, queues []queue) {
	for _, name := range names {
		i, found := slices.BinarySearchFunc(queues, name, func(q queue, name string) int {
			return strings.Compare(q.name, name)
		})
		if found && len(queues[i].drops) > 0 {
			d.queues = append(d.queues, name)
			d.Causes = slices.Compact(slices.Sorted(slices.Values(append(d.Causes, queues[i].drops...))))
		}
	}
}

// Examples lists a few of the queues.
func (d *drops) Examples() string { return examples(d.queues) }
