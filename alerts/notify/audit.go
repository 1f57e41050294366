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
	// auditPeriod is how long a finding must be gone to count as
	// fixed, because some return only a while after a restart or a deploy.
	auditPeriod = 15 * time.Minute
)

// auditItem is an audit finding with the hash that the ledger knows it by.
type auditItem struct {
	hash uint64
	*model.Finding
}

// auditChanges is how a recipient's audit findings differ from those that were posted to it.
type auditChanges struct {
	added []auditItem
	fixed map[uint64]bool
	// missing holds since when each posted finding has been gone.
	missing map[uint64]time.Time
}

// auditByOwner groups the findings under the owner who is notified of them.
func (p *planner) auditByOwner(findings []*model.Finding) map[string][]auditItem {
	byOwner := map[string][]auditItem{}
	for _, f := range findings {
		if !f.NotifyOff {
			hash, to := fnv.New64a(), p.ownerOrDefault(f.Owner)
			id := []string{f.Subject.Key(), f.Rule.String(), f.Vhost, f.Queue, f.Node, f.Part}
			hash.Write([]byte(strings.Join(id, "\x00")))
			byOwner[to] = append(byOwner[to], auditItem{hash.Sum64(), f})
		}
	}
	return byOwner
}

func (p *planner) reviewAudit(now time.Time) {
	if p.role == following || !clock.Elapsed(now, p.auditReviewedAt, auditReviewPeriod) {
		return
	}
	p.auditReviewedAt = now
	for _, c := range p.clusters {
		if c.audit == nil {
			c.audit = p.auditByOwner(c.Audit)
		}
	}
	for _, r := range p.recipients {
		if !r.traits.Stateful && !r.retired {
			var sum uint64
			r.audit, sum = p.compareAudit(now, r)
			r.Digests[AuditDigest] = r.Digests[AuditDigest].collect(now, sum, false)
		}
	}
}

func (p *planner) compareAudit(now time.Time, r *recipient) (changes auditChanges, sum uint64) {
	changes = auditChanges{fixed: map[uint64]bool{}, missing: map[uint64]time.Time{}}
	for name, c := range p.clusters {
		if !c.Swept {
			continue
		}
		posted := r.Audit[name]
		present := make([]bool, len(posted))
		for _, it := range c.audit[r.Owner] {
			if i, ok := slices.BinarySearch(posted, it.hash); ok {
				present[i] = true
			} else if r.accepts(it.Severity) && p.silences.Snapshot().Match(now, it.Finding) == nil {
				changes.added, sum = append(changes.added, it), sum+it.hash
			}
		}
		for i, hash := range posted {
			if present[i] {
				continue
			}
			changes.missing[hash] = cmp.Or(r.audit.missing[hash], now)
			if clock.Elapsed(now, changes.missing[hash], auditPeriod) {
				changes.fixed[hash], sum = true, sum+hash
			}
		}
	}
	return changes, sum
}

func (c auditChanges) findings() (findings []*model.Finding) {
	for _, it := range c.added {
		findings = append(findings, it.Finding)
	}
	slices.SortFunc(findings, func(a, b *model.Finding) int {
		return cmp.Or(a.Subject.Compare(b.Subject), tracker.CompareFinding(a, b))
	})
	return findings
}

// applyTo returns the posted findings once the changes are posted too.
func (c auditChanges) applyTo(before map[string][]uint64) map[string][]uint64 {
	posted := map[string][]uint64{}
	for cluster, hashes := range before {
		posted[cluster] = slices.DeleteFunc(slices.Clone(hashes), func(hash uint64) bool { return c.fixed[hash] })
	}
	for _, it := range c.added {
		posted[it.Subject.Cluster] = append(posted[it.Subject.Cluster], it.hash)
	}
	for cluster, hashes := range posted {
		slices.Sort(hashes)
		posted[cluster] = slices.Compact(hashes)
	}
	return posted
}

func (p *planner) removeAudit(r *recipient, cluster string) {
	if _, ok := r.Audit[cluster]; ok {
		r.Audit = maps.Clone(r.Audit)
		delete(r.Audit, cluster)
		p.saveRecipient(r)
	}
}
