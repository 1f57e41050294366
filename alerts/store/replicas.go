package store

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"
)

const (
	// ReplicaPrefix starts the keys under which each replica says what it can see.
	ReplicaPrefix = "replica/"

	// A replica is alive if its record has changed within aliveTimeout. The record is deleted after removeTimeout.
	aliveTimeout  = 3 * time.Second
	removeTimeout = time.Minute
	// Another replica must see more than this one for minAdvantage, and complete minSweeps in that time.
	// One sweep is no proof, because it may have begun before the broker went down.
	minAdvantage = 10 * time.Second
	minSweeps    = 2
)

// Visibility is what one replica can see. A cluster that it has not tried yet is in neither field.
type Visibility struct {
	// Sweeps counts the successful sweeps of each cluster that it sees now.
	Sweeps map[string]int64 `json:"sweeps,omitempty"`
	Blind  []string         `json:"blind,omitempty"`
}

type replicaRecord struct {
	Visibility
	// Serial grows with each write. It shows that the replica is alive, whatever its clock says.
	Serial int64 `json:"serial"`
}

// Replicas tells the other replicas what this one can see, and finds out whether one of them sees more.
type Replicas struct {
	writer *Writer
	key    string
	own    replicaRecord
	peers  map[string]*peer
}

// peer is another replica.
type peer struct {
	replicaRecord
	changedAt time.Time
	// advantages has the clusters that it sees and we do not. It is empty unless it also sees all that we see.
	advantages map[string]advantage
}

// advantage is when a peer began to see a cluster that we do not, and its count of sweeps at that time.
type advantage struct {
	since  time.Time
	sweeps int64
}

// NewReplicas returns the view of a replica that has just started.
func NewReplicas(store Store) *Replicas {
	return &Replicas{writer: NewWriter(store), key: ReplicaPrefix + rand.Text()}
}

// Exchange writes this replica's record, and reads the others. Call it about once a second.
func (r *Replicas) Exchange(ctx context.Context, now time.Time, own Visibility) error {
	loaded, err := r.writer.Load(ctx, ReplicaPrefix)
	if err != nil {
		return err
	}
	var records map[string]*replicaRecord
	if err := Decode(loaded, ReplicaPrefix, &records); err != nil {
		return err
	}
	delete(records, r.key)
	r.own = replicaRecord{Visibility: own, Serial: r.own.Serial + 1}
	batch, peers := Changes{r.key: r.own}, map[string]*peer{}
	for key, record := range records {
		p := r.peers[key]
		if p == nil {
			p = &peer{changedAt: now}
		}
		p.update(now, *record, own)
		if peers[key] = p; now.Sub(p.changedAt) >= removeTimeout {
			batch[key] = nil
		}
	}
	r.peers = peers
	if err := r.writer.Queue(batch); err != nil {
		return err
	}
	return r.writer.Flush(ctx, Unfenced)
}

// Leave deletes this replica's record, so that no other replica waits for it to lead.
func (r *Replicas) Leave(ctx context.Context) error {
	if err := r.writer.Queue(Changes{r.key: nil}); err != nil {
		return err
	}
	return r.writer.Flush(ctx, Unfenced)
}

// SeenByAnother returns the clusters that this replica cannot see, and that a live replica has been seeing
// for a while in addition to all that this one sees. If there are any, this replica should not be the leader.
func (r *Replicas) SeenByAnother(now time.Time) []string {
	clusters := map[string]bool{}
	for _, p := range r.peers {
		for cluster, a := range p.advantages {
			if p.alive(now) && p.changedAt.Sub(a.since) >= minAdvantage && p.Sweeps[cluster] >= a.sweeps+minSweeps {
				clusters[cluster] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(clusters))
}

func (p *peer) alive(now time.Time) bool { return now.Sub(p.changedAt) < aliveTimeout }

func (p *peer) update(now time.Time, record replicaRecord, own Visibility) {
	before := p.advantages
	if !p.alive(now) {
		before = nil
	}
	if record.Serial != p.Serial {
		p.changedAt = now
	}
	p.replicaRecord, p.advantages = record, map[string]advantage{}
	for cluster := range own.Sweeps {
		if _, sees := p.Sweeps[cluster]; !sees {
			return
		}
	}
	for _, cluster := range own.Blind {
		if sweeps, sees := p.Sweeps[cluster]; sees {
			a, continues := before[cluster]
			if !continues || sweeps < a.sweeps { // a reload can start the count again
				a = advantage{since: now, sweeps: sweeps}
			}
			p.advantages[cluster] = a
		}
	}
}
