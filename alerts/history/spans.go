package history

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/model"
)

// maxClockSetBack is the most by which a stored time may be ahead before it counts as wrong.
const maxClockSetBack = time.Hour

// contractList is the contracts of one cluster that cover anything. It never changes.
type contractList struct {
	Cluster   string             `json:"cluster"`
	Contracts []model.ContractID `json:"contracts"`
	hash      string
}

// newContractList returns before, if that has the same contracts.
func newContractList(before *contractList, r *model.Report) *contractList {
	same := func(id model.ContractID, s model.ContractState) bool { return id == s.ContractID }
	if before != nil && slices.EqualFunc(before.Contracts, r.Contracts, same) {
		return before
	}
	list := &contractList{Cluster: r.Cluster}
	for _, s := range r.Contracts {
		list.Contracts = append(list.Contracts, s.ContractID)
	}
	text, _ := json.Marshal(list) // it has only strings
	list.hash = fmt.Sprintf("%.8x", sha256.Sum256(text))
	return list
}

// span is a time in which no contract of a cluster changed its state.
type span struct {
	from, to time.Time
	list     *contractList
	// notKept are the states of the contracts that were not fully kept. It is empty if none could be judged.
	notKept  []model.ContractState
	unjudged bool
}

func newSpan(before *contractList, r *model.Report) span {
	s := span{from: r.At, to: r.At, list: newContractList(before, r)}
	s.unjudged = !slices.ContainsFunc(r.Contracts, func(c model.ContractState) bool { return c.Kept+c.Broken > 0 })
	for _, c := range r.Contracts {
		if !s.unjudged && c.Broken+c.Unjudged > 0 {
			s.notKept = append(s.notKept, c)
		}
	}
	return s
}

func (s *span) continues(before *span) bool {
	return s.from.Equal(before.to) && s.list == before.list && s.unjudged == before.unjudged &&
		slices.Equal(s.notKept, before.notKept)
}

// addTo adds a part of the span, of that length.
func (s *span) addTo(t *totals, length time.Duration) {
	if s.unjudged {
		t.addList(s.list.hash, listTime{All: length, Unjudged: length})
		return
	}
	t.addList(s.list.hash, listTime{All: length})
	for _, c := range s.notKept {
		each := length / time.Duration(c.Kept+c.Broken+c.Unjudged)
		t.addContract(contractKey{Cluster: s.list.Cluster, Owner: c.Owner, Name: c.Name},
			contractTime{Broken: each * time.Duration(c.Broken), Unjudged: each * time.Duration(c.Unjudged)})
	}
}

// watched is the record of how far a cluster's time has been counted, and under which contracts.
type watched struct {
	Until time.Time `json:"until"`
	Hash  string    `json:"hash"`
}

func watchedKey(cluster string) string { return watchedPrefix + url.PathEscape(cluster) }

func listKey(at time.Time, hash string) string {
	return timeKey(listPrefix, at.Truncate(day)) + "/" + hash
}

// addSpans counts each moment once, whichever replica saw it. A time that nobody saw is unjudged.
func addSpans(tx *transaction, to buckets, cluster string, spans []span, oldest time.Time) error {
	var w watched
	if err := tx.read(watchedKey(cluster), &w); err != nil {
		return err
	}
	var list *contractList
	if err := tx.read(listKey(w.Until, w.Hash), &list); err != nil {
		return err
	}
	if list != nil {
		list.hash = w.Hash
	}
	for _, s := range spans {
		if w.Until.Sub(s.to) > maxClockSetBack {
			w.Until = s.from
		}
		if !s.to.After(w.Until) {
			continue
		}
		if list != nil && s.from.After(w.Until) {
			gap := span{from: clock.Later(w.Until, oldest), to: s.from, list: list, unjudged: true}
			if err := gap.write(tx, to); err != nil {
				return err
			}
		}
		s.from = clock.Later(s.from, w.Until)
		if err := s.write(tx, to); err != nil {
			return err
		}
		w, list = watched{Until: s.to, Hash: s.list.hash}, s.list
	}
	return tx.write(watchedKey(cluster), w)
}

// write divides the span among the buckets. It stores its list for each day, so that lists are pruned like the rest.
func (s *span) write(tx *transaction, to buckets) error {
	for i, l := range levels {
		from := s.from
		if i == 0 {
			from = clock.Later(from, s.to.Add(-minuteRetention))
		}
		for from.Before(s.to) {
			end := earlier(from.Truncate(l.size).Add(l.size), s.to)
			s.addTo(to.at(l, from), end.Sub(from))
			from = end
		}
	}
	for at := s.from.Truncate(day); !at.After(s.to); at = at.Add(day) {
		key := listKey(at, s.list.hash)
		err := tx.load(key)
		if err == nil && tx.get(key) == nil {
			err = tx.write(key, s.list)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
