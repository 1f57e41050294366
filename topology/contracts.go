package topology

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/thumper/thumper/model"
)

// exactly is the closeness of a glob with no wildcard. Any other's is its number of literal characters.
const exactly = math.MaxInt32

// glob is a model.Glob, split once.
type glob struct {
	parts     []string
	closeness int
}

func splitGlobs(globs model.Globs) []glob {
	if len(globs) == 0 {
		globs = model.Globs{"*"}
	}
	split := make([]glob, len(globs))
	for i, g := range globs {
		split[i] = glob{parts: g.Parts(), closeness: exactly}
		if len(split[i].parts) > 1 {
			split[i].closeness = utf8.RuneCountInString(strings.Join(split[i].parts, ""))
		}
	}
	return split
}

// closest returns the closeness of the best glob that matches name, or -1.
func closest(globs []glob, name string) int {
	best := -1
	for _, g := range globs {
		if g.closeness > best && model.MatchParts(g.parts, name) {
			best = g.closeness
		}
	}
	return best
}

// claim is one queue glob of one contract.
type claim struct {
	glob
	contract *model.Contract
	vhosts   []glob
	cluster  int
	fits     bool
}

// names reports whether the claim is meant for an internal queue that it
// matches. A catch-all is not, and nor is a glob without the framework's word.
func (c *claim) names(word string) bool {
	literal := strings.Join(c.parts, "")
	return c.closeness == exactly ||
		strings.Contains(literal, word) && strings.ContainsFunc(literal, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
}

// matcher finds each queue's contract.
type matcher struct {
	defaults *model.Contract
	claims   []claim
	// inVhost holds the claims of contracts that name their vhosts, and anywhere the rest.
	inVhost  map[string]*needles[*claim]
	anywhere needles[*claim]
	found    []*claim
	tied     []*model.Contract
}

func newMatcher(cluster string, contracts []*model.Contract, defaults *model.Contract) *matcher {
	m := &matcher{defaults: defaults, inVhost: map[string]*needles[*claim]{}}
	uses := map[string]int{}
	for _, c := range contracts {
		closeness := closest(splitGlobs(c.Cluster), cluster)
		if closeness < 0 {
			continue
		}
		vhosts := splitGlobs(c.Vhost)
		for _, g := range splitGlobs(c.Queues) {
			m.claims = append(m.claims, claim{glob: g, contract: c, vhosts: vhosts, cluster: closeness})
			for _, part := range g.parts {
				uses[part]++
			}
		}
	}
	for i := range m.claims {
		m.index(&m.claims[i], uses)
	}
	return m
}

// index files a claim under its rarest literal part, which rules out the most names.
func (m *matcher) index(c *claim, uses map[string]int) {
	rarest := 0
	for i, part := range c.parts {
		if best := c.parts[rarest]; part != "" && (best == "" || uses[part] < uses[best]) {
			rarest = i
		}
	}
	if slices.ContainsFunc(c.vhosts, func(g glob) bool { return g.closeness != exactly }) {
		m.anywhere.add(c.parts[rarest], rarest == 0, c)
		return
	}
	for _, vhost := range c.vhosts {
		name := vhost.parts[0]
		if m.inVhost[name] == nil {
			m.inVhost[name] = &needles[*claim]{}
		}
		m.inVhost[name].add(c.parts[rarest], rarest == 0, c)
	}
}

// cover gives the queue the contract that fits it most closely: by queue
// glob, then by vhost glob, then by cluster glob.
func (m *matcher) cover(q *queue) {
	if drill, ok := drillContract(q.ID.Name); ok {
		q.Contract, q.HasContract, q.watched, q.keepsContract = drill, true, true, true
		return
	}
	internal, word := classify(&q.Declaration)
	var best [3]int
	m.tied = m.tied[:0]
	m.found = m.inVhost[q.ID.Vhost].find(m.anywhere.find(m.found[:0], q.ID.Name), q.ID.Name)
	for _, c := range m.found {
		rank := [3]int{c.closeness, closest(c.vhosts, q.ID.Vhost), c.cluster}
		if rank[1] < 0 || !model.MatchParts(c.parts, q.ID.Name) || internal && !c.names(word) {
			continue
		}
		c.fits = true
		switch order := slices.Compare(rank[:], best[:]); {
		case order > 0:
			best, m.tied = rank, append(m.tied[:0], c.contract)
		case order == 0 && !slices.Contains(m.tied, c.contract):
			m.tied = append(m.tied, c.contract)
		}
	}
	if len(m.tied) == 0 {
		q.Contract, q.watched = m.defaults, !internal
		return
	}
	slices.SortStableFunc(m.tied, strictestFirst)
	q.Contract, q.HasContract, q.watched = m.tied[0], true, true
	q.NamedExactly = best[0] == exactly
	q.keepsContract = q.NamedExactly || q.Contract.Role != ""
	q.Tied = append(q.Tied, m.tied[1:]...)
}

// strictestFirst orders contracts by tier, then so that file order cannot change an owner.
func strictestFirst(a, b *model.Contract) int {
	switch {
	case a.Tier.Stricter(b.Tier):
		return -1
	case b.Tier.Stricter(a.Tier):
		return 1
	}
	return cmp.Or(strings.Compare(a.Owner, b.Owner), strings.Compare(a.Source, b.Source))
}

// account lists the contracts that came to nothing, and the queues that are named but missing.
// Contracts for other clusters are left out.
func (m *matcher) account(estate *model.Inventory) {
	inForce, fits := make(map[*model.Contract]bool, len(m.claims)), make(map[*model.Contract]bool, len(m.claims))
	for _, p := range estate.Profiles {
		inForce[p.Contract] = true
		for _, c := range p.Tied {
			inForce[c] = true
		}
	}
	for _, c := range m.claims {
		fits[c.contract] = fits[c.contract] || c.fits
		if !c.fits && c.closeness == exactly {
			id := model.QueueID{Name: c.parts[0]}
			if len(c.vhosts) == 1 && c.vhosts[0].closeness == exactly {
				id.Vhost = c.vhosts[0].parts[0]
			}
			estate.Missing = append(estate.Missing, model.MissingQueue{ID: id, Contract: c.contract})
		}
	}
	for i, c := range m.claims {
		switch {
		case i > 0 && m.claims[i-1].contract == c.contract:
		case !fits[c.contract]:
			estate.Unmatched = append(estate.Unmatched, c.contract)
		case !inForce[c.contract]:
			estate.Shadowed = append(estate.Shadowed, c.contract)
		}
	}
	slices.SortStableFunc(estate.Missing, func(a, b model.MissingQueue) int {
		return cmp.Or(a.ID.Compare(b.ID), strictestFirst(a.Contract, b.Contract))
	})
	estate.Missing = slices.CompactFunc(estate.Missing, func(a, b model.MissingQueue) bool { return a.ID == b.ID })
}

// AppDeadLetterQueues returns the names of the dead-letter queues that the contract says the application fills for a work queue.
func AppDeadLetterQueues(c *model.Contract, queue string) []string {
	var names []string
	for _, name := range c.DeadLetterQueues {
		names = append(names, strings.ReplaceAll(name, "{queue}", queue))
	}
	return names
}
