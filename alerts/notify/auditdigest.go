package notify

import (
	"cmp"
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
	auditReviewPeriod = 5 * time.Second
	// A digest waits until its findings have not changed for auditStableTime, but at most for maxAuditDelay.
	auditStableTime = 30 * time.Second
	maxAuditDelay   = 5 * time.Minute
	// auditPeriod is the shortest time between two digests. It is also how long a
	// finding must be gone to count as fixed, because some return only a while after a restart or a deploy.
	auditPeriod = 15 * time.Minute
)

// auditItem is an audit finding with the hash that the ledger knows it by.
type auditItem struct {
	hash    uint64
	finding *model.Finding
}

// clusterAudit is a cluster's audit findings by owner, derived from the list in source.
type clusterAudit struct {
	source  []*model.Finding
	byOwner map[string][]auditItem
}

// auditChanges is how a recipient's audit findings differ from those that were posted to it.
type auditChanges struct {
	added []auditItem
	fixed map[uint64]bool
	// missing holds since when each posted finding has been gone.
	missing map[uint64]time.Time
	// sum identifies added. The changes began at since, and the latest was at changedAt.
	sum              uint64
	since, changedAt time.Time
}

func auditHash(f *model.Finding) uint64 {
	hash := fnv.New64a()
	fields := []string{f.Subject.Key(), f.Rule.String(), f.Vhost, f.Queue, f.Node, f.Part}
	hash.Write([]byte(strings.Join(fields, "\x00")))
	return hash.Sum64()
}

func (p *planner) reviewAudit(now time.Time) {
	if p.role == following || !clock.Elapsed(now, p.auditReviewedAt, auditReviewPeriod) {
		return
	}
	p.auditReviewedAt = now
	// items holds the findings for each notified owner, by cluster.
	items := map[string]map[string][]auditItem{}
	for _, c := range p.clusters {
		if !sameSlice(c.audit.source, c.Audit) {
			c.audit = clusterAudit{source: c.Audit, byOwner: map[string][]auditItem{}}
			for _, f := range c.Audit {
				c.audit.byOwner[f.Owner] = append(c.audit.byOwner[f.Owner], auditItem{auditHash(f), f})
			}
		}
		for owner, owned := range c.audit.byOwner {
			to := p.ownerOrDefault(owner)
			if items[to] == nil {
				items[to] = map[string][]auditItem{}
			}
			if others := items[to][c.name]; others != nil {
				owned = slices.Concat(others, owned)
			}
			items[to][c.name] = owned
		}
	}
	for _, r := range p.recipients {
		if !r.traits.Stateful {
			p.reviewRecipientAudit(now, r, items[r.owner.Name])
		}
	}
}

func (p *planner) reviewRecipientAudit(now time.Time, r *recipient, items map[string][]auditItem) {
	changes := auditChanges{fixed: map[uint64]bool{}, missing: map[uint64]time.Time{}}
	changes.since, changes.changedAt = r.audit.since, r.audit.changedAt
	for name, c := range p.clusters {
		if !c.Swept {
			continue
		}
		posted := r.record.Audit[name]
		present := make([]bool, len(posted))
		for _, it := range items[name] {
			if i, ok := slices.BinarySearch(posted, it.hash); ok {
				present[i] = true
			} else if r.accepts(it.finding.Severity) && p.silences.Snapshot().Match(now, it.finding) == nil {
				changes.added = append(changes.added, it)
				changes.sum += it.hash
			}
		}
		for i, hash := range posted {
			if present[i] {
				continue
			}
			changes.missing[hash] = cmp.Or(r.audit.missing[hash], now)
			if clock.Elapsed(now, changes.missing[hash], auditPeriod) {
				changes.fixed[hash] = true
			}
		}
	}
	if r.audit.empty() {
		changes.since, changes.changedAt = now, now
	} else if changes.sum != r.audit.sum {
		changes.changedAt = now
	}
	r.audit = changes
}

func (c *auditChanges) empty() bool { return len(c.added) == 0 && len(c.fixed) == 0 }

func (r *recipient) auditDigestDue(now time.Time) bool {
	return !r.audit.empty() && clock.Elapsed(now, r.record.AuditAt, auditPeriod) &&
		(clock.Elapsed(now, r.audit.changedAt, auditStableTime) || clock.Elapsed(now, r.audit.since, maxAuditDelay))
}

func (j *job) composeAudit() {
	j.audit = new(j.recipient.audit)
	j.post.Fixed = len(j.audit.fixed)
	for _, it := range j.audit.added {
		j.post.Audit = append(j.post.Audit, it.finding)
	}
	slices.SortFunc(j.post.Audit, func(a, b *model.Finding) int {
		return cmp.Or(a.Subject.Compare(b.Subject), tracker.CompareFinding(a, b))
	})
}

func (p *planner) recordAudit(now time.Time, r *recipient, sent *auditChanges) {
	posted := map[string][]uint64{}
	for cluster, hashes := range r.record.Audit {
		posted[cluster] = slices.DeleteFunc(slices.Clone(hashes), func(hash uint64) bool { return sent.fixed[hash] })
	}
	for _, it := range sent.added {
		posted[it.finding.Subject.Cluster] = append(posted[it.finding.Subject.Cluster], it.hash)
	}
	for cluster, hashes := range posted {
		slices.Sort(hashes)
		posted[cluster] = slices.Compact(hashes)
	}
	r.record.Audit, r.record.AuditAt, r.audit = posted, now, auditChanges{missing: r.audit.missing}
	p.saveRecipient(r)
}

func (p *planner) removeAudit(r *recipient, cluster string) {
	if _, ok := r.record.Audit[cluster]; ok {
		r.record.Audit = maps.Clone(r.record.Audit)
		delete(r.record.Audit, cluster)
		p.saveRecipient(r)
	}
}
