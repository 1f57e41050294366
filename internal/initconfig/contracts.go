package initconfig

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

const (
	separators = ".-_:/"
	// maxSingleQueueContracts is how many queues without a common prefix get a contract each. More share one.
	maxSingleQueueContracts = 40
	// maxGlobs keeps the draft readable, and within the config's limits.
	maxGlobs = 2000
	// vhostsPerGlob is how many vhost names count as one glob towards maxGlobs.
	vhostsPerGlob = 10
	// minQueuesToSplit is the smallest group that is split further.
	minQueuesToSplit = 6
)

// contract is one entry of the draft.
type contract struct {
	Globs, Vhosts []model.Glob
	Kind          kind
	Drops         drops
	// queues are the names that it is written for.
	queues []string
}

// draftContracts writes contracts for the queues, and counts the queues that need one.
func draftContracts(vhosts []vhost) (contracts []*contract, needed int) {
	shared := map[string]*contract{}
	for _, v := range vhosts {
		work := group(v.queues, 0)
		dlqs := unownedDLQs(v.dlqs, work)
		needed += len(v.queues) + len(dlqs)
		for _, c := range mergeSingleQueueContracts(append(work, dlqs...)) {
			// Vhosts with the same layout, such as one per tenant, share their contracts.
			key := fmt.Sprintf("%s %q", c.Kind, c.Globs)
			if shared[key] == nil {
				shared[key] = &contract{Globs: c.Globs, Kind: c.Kind}
				contracts = append(contracts, shared[key])
			}
			shared[key].Vhosts = append(shared[key].Vhosts, model.Literal(v.name))
			shared[key].queues = append(shared[key].queues, c.queues...)
			shared[key].Drops.add(c.queues, v.queues)
		}
	}
	if len(vhosts) == 1 && vhosts[0].name == "/" {
		for _, c := range contracts {
			c.Vhosts = nil
		}
	}
	return largest(contracts), needed
}

// unownedDLQs writes contracts for the dead-letter queues that would have no owner once the contracts have different
// owners: those with sources in several contracts, and those with no source.
func unownedDLQs(dlqs []*model.Profile, work []*contract) (contracts []*contract) {
	byQueue, globs := map[string]*contract{}, map[model.Glob]bool{}
	for _, c := range work {
		for _, name := range c.queues {
			byQueue[name] = c
		}
		for _, glob := range c.Globs {
			globs[glob] = true
		}
	}
	for _, p := range dlqs {
		name, covered := p.ID.Name, false
		for end := 0; end < len(name) && len(p.SourceQueues) == 0; end++ {
			covered = covered || globs[model.Literal(name[:end+1])+"*"]
		}
		hasOtherContract := func(id model.QueueID) bool { return byQueue[id.Name] != byQueue[p.SourceQueues[0].Name] }
		if slices.ContainsFunc(p.SourceQueues, hasOtherContract) || len(p.SourceQueues) == 0 && !covered {
			c := &contract{Globs: []model.Glob{model.Literal(name)}, Kind: deadLetter, queues: []string{name}}
			contracts = append(contracts, c)
		}
	}
	return contracts
}

// largest keeps the contracts that cover the most queues per glob, up to maxGlobs. It keeps their order.
func largest(contracts []*contract) []*contract {
	byCoverage := slices.Clone(contracts)
	slices.SortStableFunc(byCoverage, func(a, b *contract) int {
		return cmp.Compare(len(b.queues)*len(a.Globs), len(a.queues)*len(b.Globs))
	})
	remaining, kept := maxGlobs, map[*contract]bool{}
	for _, c := range byCoverage {
		if size := len(c.Globs) + len(c.Vhosts)/vhostsPerGlob; size <= remaining {
			remaining, kept[c] = remaining-size, true
		}
	}
	return slices.DeleteFunc(contracts, func(c *contract) bool { return !kept[c] })
}

// prefixEnd returns the index of the first separator after from, or the length of name.
func prefixEnd(name string, from int) int {
	if from < len(name) {
		if i := strings.IndexAny(name[from+1:], separators); i >= 0 {
			return from + 1 + i
		}
	}
	return len(name)
}

func byPrefix(queues []queue, from int) map[string][]queue {
	groups := map[string][]queue{}
	for _, q := range queues {
		prefix := q.name[:prefixEnd(q.name, from)]
		groups[prefix] = append(groups[prefix], q)
	}
	return groups
}

// group gives each group of names a contract. Names are grouped by the part before the first separator. If most queues
// share that part, such as "prod", the next part is used too.
func group(queues []queue, from int) (contracts []*contract) {
	groups := byPrefix(queues, from)
	for _, prefix := range slices.Sorted(maps.Keys(groups)) {
		members := groups[prefix]
		if topology.IsMajority(len(members), len(queues)) && splitsIntoGroups(members, len(prefix)) {
			contracts = append(contracts, group(members, len(prefix))...)
		} else {
			contracts = append(contracts, contractsFor(prefix, members)...)
		}
	}
	return contracts
}

// splitsIntoGroups reports whether the names form real groups where they first differ. com.acme.orders.* and
// com.acme.mail.* do; worker-1 and worker-2 do not.
func splitsIntoGroups(members []queue, from int) bool {
	const minAverageSize = 2
	for ; len(members) >= minQueuesToSplit; from = prefixEnd(members[0].name, from) {
		if n := len(byPrefix(members, from)); n > 1 {
			return n*minAverageSize <= len(members) && n <= maxSingleQueueContracts
		}
	}
	return false
}

// contractsFor gives the glob to the group's most common kind. It names the other queues exactly, which takes
// precedence over the glob.
func contractsFor(prefix string, members []queue) (contracts []*contract) {
	byKind := map[kind][]string{}
	for _, q := range members {
		byKind[q.kind] = append(byKind[q.kind], q.name)
	}
	kinds := slices.Sorted(maps.Keys(byKind)) // the first wins a tie, and plain is first
	// In a mixed group, a glob for temporary queues would also make every future durable queue best-effort.
	if len(kinds) > 1 {
		kinds = slices.DeleteFunc(kinds, func(k kind) bool { return k == temporary })
	}
	mostCommon := slices.MaxFunc(kinds, func(a, b kind) int { return cmp.Compare(len(byKind[a]), len(byKind[b])) })
	for _, k := range kinds {
		c := &contract{Kind: k}
		for _, name := range byKind[k] {
			// A dot marks a namespace even in a single name. A dash or an underscore may only join words.
			if k == mostCommon && name != prefix && (len(members) > 1 || name[len(prefix)] == '.') {
				c.add(model.Literal(name[:len(prefix)+1])+"*", name)
			} else if k != temporary {
				c.add(model.Literal(name), name)
			}
		}
		if len(c.Globs) > 0 {
			contracts = append(contracts, c)
		}
	}
	return contracts
}

func (c *contract) add(glob model.Glob, name string) {
	_, exact := glob.Exact()
	if exact || !slices.Contains(c.Globs, glob) {
		c.Globs = append(c.Globs, glob)
	}
	c.queues = append(c.queues, name)
}

// mergeSingleQueueContracts merges the contracts of single queues by kind, if there are too many to read.
func mergeSingleQueueContracts(contracts []*contract) []*contract {
	single := func(c *contract) bool { return len(c.queues) == 1 }
	merged := slices.DeleteFunc(slices.Clone(contracts), single)
	if len(contracts)-len(merged) <= maxSingleQueueContracts {
		return contracts
	}
	byKind := map[kind]*contract{}
	for _, c := range contracts {
		if !single(c) {
			continue
		}
		if byKind[c.Kind] == nil {
			byKind[c.Kind] = &contract{Kind: c.Kind}
			merged = append(merged, byKind[c.Kind])
		}
		target := byKind[c.Kind]
		target.Globs, target.queues = append(target.Globs, c.Globs...), append(target.queues, c.queues...)
	}
	return merged
}
