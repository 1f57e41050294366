package frameworks

import (
	"cmp"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// Vhost is the topology of one virtual host.
type Vhost interface {
	// Queue returns nil for a queue that does not exist or is skipped.
	Queue(name string) *model.Profile
	// ExchangeType returns "" for an exchange that does not exist.
	ExchangeType(name string) string
	// SourcesOf returns the exchanges that an exchange is bound to.
	SourcesOf(exchange string) []string
}

// Match is a failure queue or a delay queue. WorkQueue is "" unless the queue is named after one.
type Match struct {
	Queue     *model.Profile
	Role      model.Role
	WorkQueue string
	// RoutedByCC means that its messages have more routing keys than its bindings show.
	RoutedByCC bool
}

// Recognize finds the queues that belong to a framework, and sets their Framework, Workers, FrameworkDLQs and
// KeepsCopies. It returns the failure and delay queues. It gives no role to the other queues, because a failure queue
// with a name of the application's choice can be declared just like a work queue.
func Recognize(v Vhost, queues []*model.Profile) []Match {
	r := recognizer{vhost: v, inUse: map[string]bool{}, matched: map[*model.Profile]model.Role{}}
	possible := make([]*Framework, 0, len(table))
	for i := range table {
		f := &table[i]
		if slices.ContainsFunc(f.exchanges, func(name string) bool { return v.ExchangeType(name) != "" }) {
			r.inUse[f.Name] = true
		}
		if f.work != nil && (!f.needsExchange || r.inUse[f.Name]) {
			possible = append(possible, f)
		}
	}
	// A failure or delay queue can depend on a work queue, so all of those are found first.
	var candidates []candidate
	for _, q := range queues {
		r.findWork(q, possible)
		candidates = r.appendCandidates(candidates, q)
	}
	for _, c := range candidates {
		r.accept(c)
	}
	for i := range table {
		if r.inUse[table[i].Name] {
			r.describeWork(&table[i], queues)
		}
	}
	return r.matches
}

type recognizer struct {
	vhost   Vhost
	inUse   map[string]bool
	matches []Match
	matched map[*model.Profile]model.Role
}

func (r *recognizer) findWork(q *model.Profile, possible []*Framework) {
	for _, f := range possible {
		if f.work(r.vhost, q) {
			q.Framework, r.inUse[f.Name] = f.Name, true
			return
		}
	}
}

// roleConvention is a convention with its row, and the role that it gives.
type roleConvention struct {
	convention
	framework *Framework
	role      model.Role
	template
}

var allConventions = func() (all []roleConvention) {
	add := func(f *Framework, role model.Role, conventions []convention) {
		for _, c := range conventions {
			all = append(all, roleConvention{c, f, role, parseTemplate(c.name)})
		}
	}
	for i := range table {
		add(&table[i], model.DeadLetterRole, table[i].failure)
		add(&table[i], model.RetryRole, table[i].delay)
	}
	return all
}()

// candidate is a queue with the name and the structure of a convention.
type candidate struct {
	*roleConvention
	queue    *model.Profile
	workName string
}

func (r *recognizer) appendCandidates(found []candidate, q *model.Profile) []candidate {
	name, delays := q.ID.Name, hasTTL(q)
	if name == "" {
		return found
	}
	for i := range allConventions {
		c := &allConventions[i]
		// Comparing the last byte first is much faster.
		if c.suffix == "" && !delays || c.suffix != "" && c.suffix[len(c.suffix)-1] != name[len(name)-1] {
			continue
		}
		if workName, ok := c.matchName(name); ok && (c.is == nil || c.is(r.vhost, q)) {
			found = append(found, candidate{c, q, workName})
		}
	}
	return found
}

// accept makes the candidate a match, unless its convention needs more or the queue already has a match.
func (r *recognizer) accept(c candidate) {
	q, name, work := c.queue, c.framework.Name, r.vhost.Queue(c.workName)
	if r.matched[q] != "" || c.ifInUse && !r.inUse[name] || c.ifWorkIsKnown && (work == nil || work.Framework != name) {
		return
	}
	if work != nil && work.Framework == "" {
		work.Framework = name
	}
	q.Framework, q.Workers.HoldDelayed = name, c.held
	r.inUse[name], r.matched[q] = true, c.role
	r.matches = append(r.matches, Match{q, c.role, c.workName, c.byCC})
}

func (c *roleConvention) matchName(name string) (workQueue string, ok bool) {
	switch {
	case c.workQueue != nil:
		workQueue = c.workQueue(name)
	case c.relative:
		workQueue, ok = strings.CutSuffix(name, c.suffix)
		return workQueue, ok && workQueue != ""
	default:
		return "", c.name == "" || c.name == name
	}
	return workQueue, workQueue != ""
}

// describeWork completes the work queues of a framework that is in use.
func (r *recognizer) describeWork(f *Framework, queues []*model.Profile) {
	for _, q := range queues {
		switch {
		case q.Framework != "" && q.Framework != f.Name, q.Framework != "" && r.matched[q] != "":
		case q.ID.Name == f.auditQueue:
			q.Framework, q.KeepsCopies = f.Name, true
		case q.Framework != "" || f.otherWork != nil && f.otherWork(r.vhost, q):
			q.Framework, q.Workers, q.FrameworkDLQs = f.Name, f.workers, r.failureQueues(f, q)
		}
	}
}

// failureQueues names the queues that the framework itself moves a work queue's failures to.
func (r *recognizer) failureQueues(f *Framework, work *model.Profile) (names []string) {
	for _, c := range f.failure {
		if c.filled == byBroker {
			continue
		}
		name := strings.ReplaceAll(c.name, model.QueuePlaceholder, work.ID.Name)
		q := r.vhost.Queue(name)
		isDLQ := r.matched[q] == model.DeadLetterRole && cmp.Or(q.Contract.Role, model.DeadLetterRole) == model.DeadLetterRole
		if isDLQ || q == nil && c.filled == byAppOnFirstUse {
			names = append(names, name)
		}
	}
	return names
}
