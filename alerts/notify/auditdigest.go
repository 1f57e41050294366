package notify

import (
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/alerts/tracker"

	"github.com/thumper/thumper/model"
)

const (
	reviewPeriod = 5 * time.Second
	// A digest waits until its findings have not changed for auditSettles, but at most for auditWaits.
	auditSettles = 30 * time.Second
	auditWaits   = 5 * time.Minute
	// auditPeriod is the least time between two digests. It is also how long a
	// finding must be gone to count as fixed: after a restart, or a deploy, some take a while to come back.
	auditPeriod = 15 * time.Minute
)

// auditItem is an audit finding with the hash that the ledger knows it by.
type auditItem struct {
	hash    uint64
	finding *model.Finding
}

// clusterAudit is a cluster's audit findings by owner, worked out from the list in from.
type clusterAudit struct {
	from    []*model.Finding
	byOwner map[string][]auditItem
}

// auditNews is how a route's audit findings differ from those that it was told.
type auditNews struct {
	fresh []auditItem
	fixed map[uint64]bool
	// missing holds since when each told finding has been gone.
	missing map[uint64]time.Time
	// sum identifies fresh. The news began at since, and last changed at changed.
	sum            uint64
	since, changed time.Time
}

func auditHash(f *model.Finding) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(strings.Join([]string{f.Subject.Key(), f.Rule.String(), f.Vhost, f.Queue, f.Node, f.Part}, "\x00")))
	return hash.Sum64()
}

func (p *planner) reviewAudit(now time.Time) {
	if p.role == following || !clock.Elapsed(now, p.reviewed, reviewPeriod) {
		return
	}
	p.reviewed = now
	// items holds each reader's findings by cluster.
	items := map[string]map[string][]auditItem{}
	for _, c := range p.clusters {
		if !same(c.audit.from, c.Audit) {
			c.audit = clusterAudit{from: c.Audit, byOwner: map[string][]auditItem{}}
			for _, f := range c.Audit {
				c.audit.byOwner[f.Owner] = append(c.audit.byOwner[f.Owner], auditItem{auditHash(f), f})
			}
		}
		for owner, owned := range c.audit.byOwner {
			reader := p.reader(owner)
			if items[reader] == nil {
				items[reader] = map[string][]auditItem{}
			}
			if others := items[reader][c.name]; others != nil {
				owned = slices.Concat(others, owned)
			}
			items[reader][c.name] = owned
		}
	}
	for _, r := range p.routes {
		if !r.traits.Stateful {
			p.reviewRoute(now, r, items[r.owner.Name])
		}
	}
}

func (p *planner) reviewRoute(now time.Time, r *route, items map[string][]auditItem) {
	news := auditNews{fixed: map[uint64]bool{}, missing: map[uint64]time.Time{}, since: r.audit.since, changed: r.audit.changed}
	for name, c := range p.clusters {
		if !c.Swept {
			continue
		}
		told := r.memory.Audit[name]
		present := make([]bool, len(told))
		for _, it := range items[name] {
			if i, ok := slices.BinarySearch(told, it.hash); ok {
				present[i] = true
			} else if r.accepts(it.finding.Severity) && p.desk.board.match(now, it.finding) == nil {
				news.fresh = append(news.fresh, it)
				news.sum += it.hash
			}
		}
		for i, hash := range told {
			if present[i] {
				continue
			}
			since, ok := r.audit.missing[hash]
			if !ok {
				since = now
			}
			news.missing[hash] = since
			if clock.Elapsed(now, since, auditPeriod) {
				news.fixed[hash] = true
			}
		}
	}
	if r.audit.empty() {
		news.since, news.changed = now, now
	} else if news.sum != r.audit.sum {
		news.changed = now
	}
	r.audit = news
}

func (n *auditNews) empty() bool { return len(n.fresh) == 0 && len(n.fixed) == 0 }

func (r *route) owesAudit(now time.Time) bool {
	return !r.audit.empty() && clock.Elapsed(now, r.memory.AuditAt, auditPeriod) &&
		(clock.Elapsed(now, r.audit.changed, auditSettles) || clock.Elapsed(now, r.audit.since, auditWaits))
}

func (j *job) composeAudit() {
	j.audit = new(j.route.audit)
	j.post.Fixed = len(j.audit.fixed)
	for _, it := range j.audit.fresh {
		j.post.Audit = append(j.post.Audit, it.finding)
	}
	slices.SortFunc(j.post.Audit, func(a, b *model.Finding) int {
		if order := a.Subject.Compare(b.Subject); order != 0 {
			return order
		}
		return tracker.CompareFinding(a, b)
	})
}

func (p *planner) recordAudit(now time.Time, r *route, sent *auditNews) {
	told := map[string][]uint64{}
	for cluster, hashes := range r.memory.Audit {
		told[cluster] = slices.DeleteFunc(slices.Clone(hashes), func(hash uint64) bool { return sent.fixed[hash] })
	}
	for _, it := range sent.fresh {
		told[it.finding.Subject.Cluster] = append(told[it.finding.Subject.Cluster], it.hash)
	}
	for cluster, hashes := range told {
		slices.Sort(hashes)
		told[cluster] = slices.Compact(hashes)
	}
	r.memory.Audit, r.memory.AuditAt, r.audit = told, now, auditNews{missing: r.audit.missing}
	p.saveRoute(r)
}

func (p *planner) forgetAudit(r *route, cluster string) {
	if _, ok := r.memory.Audit[cluster]; ok {
		r.memory.Audit = maps.Clone(r.memory.Audit)
		delete(r.memory.Audit, cluster)
		p.saveRoute(r)
	}
}
