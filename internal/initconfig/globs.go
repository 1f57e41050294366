package initconfig

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

const (
	separators = ".-_:/"
	// mostLoners is how many queues that share no prefix get a contract each. More share one.
	mostLoners = 40
	// mostGlobs keeps the draft a file that people can read, and within the config's limits.
	mostGlobs = 2000
)

// contract is one entry of the draft.
type contract struct {
	globs  []model.Glob
	vhosts []string
	kind   kind
	// queues are the names that it is written for.
	queues []string
}

// cover writes contracts for the queues, and counts those that need one.
func cover(vhosts []vhost) (contracts []*contract, needy int) {
	alike := map[string]*contract{}
	for _, v := range vhosts {
		work := group(v.queues, 0)
		ends := strays(v.ends, work)
		needy += len(v.queues) + len(ends)
		for _, c := range poolLoners(append(work, ends...)) {
			// Vhosts that repeat one layout, as tenants' do, share their contracts.
			key := fmt.Sprintf("%d %q", c.kind, c.globs)
			if alike[key] == nil {
				alike[key] = &contract{globs: c.globs, kind: c.kind}
				contracts = append(contracts, alike[key])
			}
			alike[key].vhosts, alike[key].queues = append(alike[key].vhosts, v.name), append(alike[key].queues, c.queues...)
		}
	}
	if len(vhosts) == 1 && vhosts[0].name == "/" {
		for _, c := range contracts {
			c.vhosts = nil
		}
	}
	return largest(contracts), needy
}

// strays names the dead-letter queues that would have no owner once the
// contracts have different ones: those that several feed, and those that none does.
func strays(ends []*model.Profile, work []*contract) (contracts []*contract) {
	byQueue, globs := map[string]*contract{}, map[model.Glob]bool{}
	for _, c := range work {
		for _, name := range c.queues {
			byQueue[name] = c
		}
		for _, glob := range c.globs {
			globs[glob] = true
		}
	}
	for _, p := range ends {
		name, covered := p.ID.Name, false
		for end := 0; end < len(name) && len(p.SourceQueues) == 0; end++ {
			covered = covered || globs[model.Literal(name[:end+1])+"*"]
		}
		shared := slices.ContainsFunc(p.SourceQueues, func(id model.QueueID) bool { return byQueue[id.Name] != byQueue[p.SourceQueues[0].Name] })
		if shared || len(p.SourceQueues) == 0 && !covered {
			contracts = append(contracts, &contract{globs: []model.Glob{model.Literal(name)}, kind: deadLetters, queues: []string{name}})
		}
	}
	return contracts
}

// largest keeps, in their order, the contracts that cover most for their length, up to mostGlobs.
func largest(contracts []*contract) []*contract {
	byWorth := slices.Clone(contracts)
	slices.SortStableFunc(byWorth, func(a, b *contract) int { return cmp.Compare(len(b.queues)*len(a.globs), len(a.queues)*len(b.globs)) })
	room, kept := mostGlobs, map[*contract]bool{}
	for _, c := range byWorth {
		if size := len(c.globs) + len(c.vhosts)/10; size <= room {
			room, kept[c] = room-size, true
		}
	}
	return slices.DeleteFunc(contracts, func(c *contract) bool { return !kept[c] })
}

// stemEnd is where the part of name that starts at from ends.
func stemEnd(name string, from int) int {
	if from < len(name) {
		if i := strings.IndexAny(name[from+1:], separators); i >= 0 {
			return from + 1 + i
		}
	}
	return len(name)
}

func byStem(queues []queue, from int) map[string][]queue {
	families := map[string][]queue{}
	for _, q := range queues {
		stem := q.name[:stemEnd(q.name, from)]
		families[stem] = append(families[stem], q)
	}
	return families
}

// group gives each family of names a contract. Families part at the first
// separator, or at the next where the first part is one that most queues share, such as "prod".
func group(queues []queue, from int) (contracts []*contract) {
	families := byStem(queues, from)
	for _, stem := range slices.Sorted(maps.Keys(families)) {
		family := families[stem]
		if 2*len(family) > len(queues) && branches(family, len(stem)) {
			contracts = append(contracts, group(family, len(stem))...)
		} else {
			contracts = append(contracts, contractsFor(stem, family)...)
		}
	}
	return contracts
}

// branches reports whether the names fall into real families where they first
// differ, as com.acme.orders.… and com.acme.mail.… do, and worker-1, worker-2 do not.
func branches(family []queue, from int) bool {
	for {
		if n := len(byStem(family, from)); n > 1 || len(family) < 6 {
			return len(family) >= 6 && 2*n <= len(family) && n <= mostLoners
		}
		from = stemEnd(family[0].name, from)
	}
}

// contractsFor gives the family's commonest kind the glob, and names the rest, which outranks it.
func contractsFor(stem string, family []queue) (contracts []*contract) {
	byKind := map[kind][]string{}
	for _, q := range family {
		byKind[q.kind] = append(byKind[q.kind], q.name)
	}
	kinds := slices.Sorted(maps.Keys(byKind))
	// A glob for temporary queues would make every later queue of a lasting family best-effort.
	if len(kinds) > 1 {
		kinds = slices.DeleteFunc(kinds, func(k kind) bool { return k == temporary })
	}
	commonest := slices.MaxFunc(kinds, func(a, b kind) int { return cmp.Compare(len(byKind[a]), len(byKind[b])) })
	for _, k := range kinds {
		c := &contract{kind: k}
		for _, name := range byKind[k] {
			// A dot marks a namespace even in a lone name; a dash or an underscore may only join words.
			if k == commonest && name != stem && (len(family) > 1 || name[len(stem)] == '.') {
				c.add(model.Literal(name[:len(stem)+1])+"*", name)
			} else if k != temporary {
				c.add(model.Literal(name), name)
			}
		}
		if len(c.globs) > 0 {
			contracts = append(contracts, c)
		}
	}
	return contracts
}

func (c *contract) add(glob model.Glob, name string) {
	if _, exact := glob.Exact(); exact || !slices.Contains(c.globs, glob) {
		c.globs = append(c.globs, glob)
	}
	c.queues = append(c.queues, name)
}

// poolLoners joins the contracts of single queues by kind, once there are too many to read.
func poolLoners(contracts []*contract) []*contract {
	lone := func(c *contract) bool { return len(c.queues) == 1 }
	pooled := slices.DeleteFunc(slices.Clone(contracts), lone)
	if len(contracts)-len(pooled) <= mostLoners {
		return contracts
	}
	pools := map[kind]*contract{}
	for _, c := range contracts {
		if !lone(c) {
			continue
		}
		if pools[c.kind] == nil {
			pools[c.kind] = &contract{kind: c.kind}
			pooled = append(pooled, pools[c.kind])
		}
		pool := pools[c.kind]
		pool.globs, pool.queues = append(pool.globs, c.globs...), append(pool.queues, c.queues...)
	}
	return pooled
}
