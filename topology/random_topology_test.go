package topology_test

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/topologytest"
)

// randomTopology is a random topology around one work queue, and the message to reject there.
type randomTopology struct {
	*topologytest.Fixture
	random    *rand.Rand
	prefix    string
	exchanges []string

	work, deleted string
	entry, key    string
	headers       model.Table
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// randomKey makes up to three words, of few enough kinds that keys often match.
func randomKey(r *rand.Rand, words ...string) string {
	parts := make([]string, pick(r, 0, 1, 1, 1, 1, 2, 2, 2, 3))
	for i := range parts {
		parts[i] = pick(r, words...)
	}
	return strings.Join(parts, ".")
}

func newRandomTopology(seed uint64, version model.Version) *randomTopology {
	r := rand.New(rand.NewPCG(seed, 0))
	tr := &randomTopology{Fixture: topologytest.New(), random: r, prefix: fmt.Sprintf("t%d.", seed)}
	tr.Version, tr.work = version, tr.prefix+"work"
	tr.headers = topologytest.Table(pick(r, "", "h=1", "h=2", "h=1 g=1"))
	for i := range 1 + r.IntN(4) {
		tr.exchanges = append(tr.exchanges, fmt.Sprintf("%sx%d", tr.prefix, i))
	}
	tr.addWorkQueue()
	for i := range 1 + r.IntN(3) {
		tr.Queue(fmt.Sprintf("%sq%d", tr.prefix, i), pick(r, "x-queue-type=quorum", "", "", "", "", "", "", ""))
	}
	for i, name := range tr.exchanges {
		tr.addExchange(name, i)
	}
	tr.addPolicies()
	if tr.chance(8) {
		tr.deleted = tr.prefix + "q0"
	}
	return tr
}

// chance is true one time in n.
func (tr *randomTopology) chance(n int) bool { return tr.random.IntN(n) == 0 }

// someExchange is sometimes one that does not exist.
func (tr *randomTopology) someExchange() string {
	if tr.chance(12) {
		return tr.prefix + "missing"
	}
	return pick(tr.random, tr.exchanges...)
}

// deadLettering returns settings for arguments or for a policy.
func (tr *randomTopology) deadLettering(prefix string) string {
	exchange, key := tr.someExchange(), randomKey(tr.random, "a", "a", "b")
	if tr.chance(10) {
		exchange, key = "", tr.prefix+pick(tr.random, "q0", "q0", "q1", "missing")
	}
	settings := prefix + "dead-letter-exchange=" + exchange
	if tr.chance(2) {
		settings += " " + prefix + "dead-letter-routing-key=" + key
	}
	return settings
}

func (tr *randomTopology) addWorkQueue() {
	r := tr.random
	arguments := []string{pick(r, "x-queue-type=quorum", "", "")}
	if !tr.chance(3) {
		arguments = append(arguments, tr.deadLettering("x-"))
	}
	tr.Queue(tr.work, arguments...)
	kind := pick(r, "", "direct", "direct", "direct", "topic", "topic", "fanout")
	if kind == "" {
		tr.key = tr.work
		return
	}
	tr.entry = tr.prefix + "in"
	tr.Exchange(tr.entry, kind)
	for range pick(r, 1, 1, 2) {
		tr.key = randomKey(r, "a", "a", "b")
		binding := tr.key
		if kind == "topic" {
			binding = randomKey(r, "a", "a", "b", "*", "#")
			tr.key = someKeyOf(r, binding)
		}
		tr.Bind(tr.entry, binding, tr.work)
	}
}

// someKeyOf returns a key that a topic pattern matches.
func someKeyOf(r *rand.Rand, pattern string) string {
	var words []string
	for word := range strings.SplitSeq(pattern, ".") {
		switch word {
		case "*":
			word = pick(r, "a", "b", "c")
		case "#":
			word = randomKey(r, "a", "b", "c")
		}
		if word != "" {
			words = append(words, word)
		}
	}
	return strings.Join(words, ".")
}

func (tr *randomTopology) addExchange(name string, i int) {
	r := tr.random
	kind := pick(r, "direct", "direct", "direct", "topic", "topic", "topic", "topic", "fanout", "fanout", "headers")
	if tr.chance(30) {
		kind = "x-consistent-hash"
	}
	alternate := ""
	if tr.chance(4) {
		alternate = "alternate-exchange=" + tr.someExchange()
	}
	tr.Exchange(name, kind, alternate)
	if tr.chance(4) {
		p := tr.Policy(name, fmt.Sprintf(`^%sx%d$`, tr.prefix, i), 20, "alternate-exchange="+tr.someExchange())
		p.ApplyTo = pick(r, "all", "exchanges", "queues")
	}
	for range pick(r, 0, 1, 2, 3, 3, 4, 5) {
		key, arguments := randomKey(r, "a", "a", "b"), ""
		switch kind {
		case "topic":
			key = randomKey(r, "a", "b", "*", "#", "#")
		case "headers":
			arguments = pick(r, "", "x-match=all", "x-match=any", "x-match=all-with-x", "x-match=any-with-x") + " " +
				pick(r, "", "", "h=1", "h=1 g=1", "x-first-death-reason=rejected", "x-other=1")
		case "x-consistent-hash":
			key = "1"
		}
		switch {
		case tr.chance(3):
			tr.Bind(name, key, pick(r, tr.exchanges...), arguments).ToExchange = true
		default:
			tr.Bind(name, key, pick(r, tr.Queues[1:]...).ID.Name, arguments)
		}
	}
}

// addPolicies adds some that compete for the work queue, and some that only seem to.
func (tr *randomTopology) addPolicies() {
	r := tr.random
	applyTo := []string{"all", "queues", "queues", "queues", "exchanges"}
	if tr.Version.AtLeast(3, 12) {
		applyTo = append(applyTo, "classic_queues", "quorum_queues")
	}
	start := strings.ReplaceAll(tr.prefix, ".", `\.`)
	count := r.IntN(3)
	if !tr.Declared[tr.work].Text("x-dead-letter-exchange").Known {
		count += 2
	}
	for _, priority := range r.Perm(5)[:count] {
		pattern := pick(r, "^"+start+"work$", "^"+start+"w", start+"(work|other)", "^"+start+`(?!q\d|x\d)`,
			"(?i)^"+start+"WORK", "^"+start+"works")
		extra := pick(r, "", "", "", "", "delivery-limit=5", "queue-mode=lazy", "max-length=100", "max-age=1D",
			"queue-leader-locator=client-local")
		definition := tr.deadLettering("")
		if tr.chance(8) {
			definition = "dead-letter-routing-key=" + randomKey(r, "a", "b")
		}
		tr.Policy(fmt.Sprint(tr.prefix, priority), pattern, priority-1, definition+" "+extra).ApplyTo = pick(r, applyTo...)
	}
	if tr.chance(4) {
		definition := pick(r, "max-length=50", "delivery-limit=9", "message-ttl=3600000")
		tr.OperatorPolicy(tr.prefix+"operator", "^"+start, definition).ApplyTo = "queues"
	}
}
