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

// exactMatch is the specificity of a glob with no wildcard. For any other glob, it is the number of literal
// characters.
const exactMatch = math.MaxInt32

// glob is a model.Glob, split once.
type glob struct {
	parts       []string
	specificity int
}

func splitGlobs(globs model.Globs) []glob {
	if len(globs) == 0 {
		globs = model.Globs{"*"}
	}
	split := make([]glob, len(globs))
	for i, g := range globs {
		split[i] = glob{parts: g.Parts(), specificity: exactMatch}
		if len(split[i].parts) > 1 {
			split[i].specificity = utf8.RuneCountInString(strings.Join(split[i].parts, ""))
		}
	}
	return split
}

// bestSpecificity returns the specificity of the best glob that matches name, or -1.
func bestSpecificity(globs []glob, name string) int {
	best := -1
	for _, g := range globs {
		if g.specificity > best && model.MatchParts(g.parts, name) {
			best = g.specificity
		}
	}
	return best
}

// contractGlob is one queue glob of one contract.
type contractGlob struct {
	glob
	contract *model.Contract
	vhosts   []glob
	cluster  int
	matched  bool
}

// names reports whether the glob is meant for an internal queue that it matches. A catch-all is not, and neither is a
// glob without the framework's word.
func (c *contractGlob) names(word string) bool {
	literal := strings.Join(c.parts, "")
	alphanumeric := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	return c.specificity == exactMatch || strings.Contains(literal, word) && strings.ContainsFunc(literal, alphanumeric)
}

// matcher finds each queue's contract.
type matcher struct {
	defaults *model.Contract
	globs    []contractGlob
	// inVhost holds the globs of contracts that name their vhosts exactly. anywhere holds the rest.
	inVhost  map[string]*substringIndex[*contractGlob]
	anywhere substringIndex[*contractGlob]
	found    []*contractGlob
	tied     []*model.Contract
}

func newMatcher(cluster string, contracts []*model.Contract, defaults *model.Contract) *matcher {
	m := &matcher{defaults: defaults, inVhost: map[string]*substringIndex[*contractGlob]{}}
	uses := map[string]int{}
	for _, c := range contracts {
		specificity := bestSpecificity(splitGlobs(c.Cluster), cluster)
		if specificity < 0 {
			continue
		}
		vhosts := splitGlobs(c.Vhost)
		for _, g := range splitGlobs(c.Queues) {
			m.globs = append(m.globs, contractGlob{glob: g, contract: c, vhosts: vhosts, cluster: specificity})
			for _, part := range g.parts {
				uses[part]++
			}
		}
	}
	for i := range m.globs {
		m.index(&m.globs[i], uses)
	}
	return m
}

// index stores a glob under its rarest literal part, because that part excludes the most names.
func (m *matcher) index(c *contractGlob, uses map[string]int) {
	rarest := 0
	for i, part := range c.parts {
		best := c.parts[rarest]
		if part != "" && (best == "" || uses[part] < uses[best]) {
			rarest = i
		}
	}
	if slices.ContainsFunc(c.vhosts, func(g glob) bool { return g.specificity != exactMatch }) {
		m.anywhere.add(c.parts[rarest], rarest == 0, c)
		return
	}
	for _, vhost := range c.vhosts {
		name := vhost.parts[0]
		if m.inVhost[name] == nil {
			m.inVhost[name] = &substringIndex[*contractGlob]{}
		}
		m.inVhost[name].add(c.parts[rarest], rarest == 0, c)
	}
}

// assign gives the queue its most specific contract: by queue glob, then by vhost glob, then by cluster glob.
func (m *matcher) assign(q *queue) {
	if drill, ok := drillContract(q.ID.Name); ok {
		q.Contract, q.HasContract, q.watched, q.keepsContract = drill, true, true, true
		return
	}
	internal, word := isInternal(&q.Declaration)
	var best [3]int
	m.tied = m.tied[:0]
	m.found = m.inVhost[q.ID.Vhost].find(m.anywhere.find(m.found[:0], q.ID.Name), q.ID.Name)
	for _, c := range m.found {
		rank := [3]int{c.specificity, bestSpecificity(c.vhosts, q.ID.Vhost), c.cluster}
		if rank[1] < 0 || !model.MatchParts(c.parts, q.ID.Name) || internal && !c.names(word) {
			continue
		}
		c.matched = true
		order := slices.Compare(rank[:], best[:])
		switch {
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
	q.NamedExactly = best[0] == exactMatch
	q.keepsContract = q.NamedExactly || q.Contract.Role != ""
	q.Tied = append(q.Tied, m.tied[1:]...)
}

// OwnerByName returns a function that gives the owner of a work queue from its name alone, so that it also works
// for a queue that has been deleted. Only one goroutine may use that function.
func OwnerByName(cluster string, contracts model.Contracts) func(model.QueueID) string {
	m := newMatcher(cluster, contracts.List, cmp.Or(contracts.Defaults, &model.Contract{}))
	return func(id model.QueueID) string {
		var q queue
		q.ID = id
		m.assign(&q)
		return q.Contract.Owner
	}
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

// reportUnused lists the contracts that apply to no queue, and the queues that are named but missing. Contracts for
// other clusters are left out.
func (m *matcher) reportUnused(inventory *model.Inventory) {
	applied := make(map[*model.Contract]bool, len(m.globs))
	matched := make(map[*model.Contract]bool, len(m.globs))
	for _, p := range inventory.Profiles {
		applied[p.Contract] = true
		for _, c := range p.Tied {
			applied[c] = true
		}
	}
	for _, c := range m.globs {
		matched[c.contract] = matched[c.contract] || c.matched
		if !c.matched && c.specificity == exactMatch {
			id := model.QueueID{Name: c.parts[0]}
			if len(c.vhosts) == 1 && c.vhosts[0].specificity == exactMatch {
				id.Vhost = c.vhosts[0].parts[0]
			}
			inventory.Missing = append(inventory.Missing, model.MissingQueue{ID: id, Contract: c.contract})
		}
	}
	for i, c := range m.globs {
		switch {
		case i > 0 && m.globs[i-1].contract == c.contract:
		case !matched[c.contract]:
			inventory.Unmatched = append(inventory.Unmatched, c.contract)
		case !applied[c.contract]:
			inventory.Shadowed = append(inventory.Shadowed, c.contract)
		}
	}
	slices.SortStableFunc(inventory.Missing, func(a, b model.MissingQueue) int {
		return cmp.Or(a.ID.Compare(b.ID), strictestFirst(a.Contract, b.Contract))
	})
	sameQueue := func(a, b model.MissingQueue) bool { return a.ID == b.ID }
	inventory.Missing = slices.CompactFunc(inventory.Missing, sameQueue)
}
