package notify

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/silence"

	"github.com/thumper/thumper/alerts/internal/clock"

	"github.com/thumper/thumper/model"
)

const (
	mostSilences     = 1000
	mostSilenceBytes = 16 << 10
	longestSilence   = 366 * day
	mostNameBytes    = 256
	// keepSilence is how long an ended silence still explains incidents that closed under it.
	keepSilence = time.Hour
	// keepAcknowledgement is how long one waits for an incident that only another replica has seen so far.
	keepAcknowledgement = 10 * time.Minute
)

// desk holds what people have said about incidents. Any replica may change it.
type desk struct {
	silences map[string]model.Silence
	acks     map[string]model.Acknowledgement
	changed  changes
	board    *board
	// stale means that the board lacks a change.
	stale   bool
	windows []model.Silence
}

func newDesk() desk {
	return desk{silences: map[string]model.Silence{}, acks: map[string]model.Acknowledgement{}, changed: changes{}, board: &board{}}
}

// refresh brings the board up to date.
func (k *desk) refresh(now time.Time, maintenance []model.Maintenance) {
	var open []model.Silence
	for i := range maintenance {
		open = append(open, windows(&maintenance[i], now.Add(-keepSilence), now)...)
	}
	if !k.stale && reflect.DeepEqual(open, k.windows) {
		return
	}
	silences := slices.AppendSeq(slices.Clone(open), maps.Values(k.silences))
	slices.SortFunc(silences, func(a, b model.Silence) int { return cmp.Or(a.Ends.Compare(b.Ends), cmp.Compare(a.ID, b.ID)) })
	k.board, k.windows, k.stale = newBoard(silences, maps.Clone(k.acks)), open, false
}

func (k *desk) putSilence(s model.Silence) {
	k.silences[s.ID], k.changed[silencePrefix+s.ID], k.stale = s, s, true
}

func (k *desk) dropAcknowledgement(subjectKey string) {
	if _, ok := k.acks[subjectKey]; ok {
		delete(k.acks, subjectKey)
		k.changed[ackPrefix+subjectKey], k.stale = nil, true
	}
}

func (k *desk) prune(now time.Time, open func() map[string]bool) {
	for id, s := range k.silences {
		if now.Sub(s.Ends) >= keepSilence {
			delete(k.silences, id)
			k.changed[silencePrefix+id], k.stale = nil, true
		}
	}
	var subjects map[string]bool
	for key, ack := range k.acks {
		if !clock.Elapsed(now, ack.At, keepAcknowledgement) {
			continue
		}
		if subjects == nil {
			subjects = open()
		}
		if !subjects[key] {
			k.dropAcknowledgement(key)
		}
	}
}

// restore takes the ledger's word, except for what has changed here and is not yet written.
func (k *desk) restore(l ledger) {
	k.silences = merged(k.silences, l.silences, silencePrefix, k.changed)
	k.acks = merged(k.acks, l.acks, ackPrefix, k.changed)
	k.stale = true
}

func merged[T any](held map[string]T, stored map[string]*T, prefix string, unwritten changes) map[string]T {
	result := map[string]T{}
	for key, value := range stored {
		if _, changed := unwritten[key]; !changed {
			result[strings.TrimPrefix(key, prefix)] = *value
		}
	}
	for id, value := range held {
		if unwritten[prefix+id] != nil {
			result[id] = value
		}
	}
	return result
}

func (p *planner) silence(now time.Time, s model.Silence) (model.Silence, error) {
	// Silences are agreed on by the wall clock.
	now, s.Starts, s.Ends = now.Round(0), s.Starts.Round(0), s.Ends.Round(0)
	s.ID, s.Starts = strings.ToLower(rand.Text()[:10]), clock.Later(s.Starts, now)
	if problem := p.silenceProblem(now, s); problem != "" {
		return model.Silence{}, fmt.Errorf("%w silence: %s", silence.ErrInvalid, problem)
	}
	p.desk.putSilence(s)
	return s, nil
}

func (p *planner) silenceProblem(now time.Time, s model.Silence) string {
	live := 0
	for _, other := range p.desk.silences {
		if other.Ends.After(now) {
			live++
		}
	}
	stranger := slices.IndexFunc(s.Owners, func(owner string) bool { return p.routesOf[owner] == nil })
	text, err := json.Marshal(s)
	switch {
	case len(s.Cluster)+len(s.Vhost)+len(s.Queues)+len(s.Owners)+len(s.Rules)+len(s.Subject) == 0:
		return `name a cluster, vhost, queue, owner or rule; the cluster "*" silences everything`
	case stranger >= 0:
		return fmt.Sprintf("no owner is named %q", s.Owners[stranger])
	case strings.TrimSpace(s.Reason) == "":
		return "give a reason"
	case !s.Ends.After(s.Starts):
		return "it must end in the future, and after it starts"
	case s.Ends.Sub(now) > longestSilence:
		return "it must end within a year; to turn a rule off for good, use disable in the contract"
	case err != nil || len(text) > mostSilenceBytes:
		return fmt.Sprintf("it is larger than %d KiB", mostSilenceBytes>>10)
	case live >= mostSilences || len(p.desk.silences) >= 2*mostSilences:
		return fmt.Sprintf("there are already %d silences; end some, or use a glob", mostSilences)
	}
	return ""
}

func (p *planner) unsilence(now time.Time, id string) error {
	if strings.HasPrefix(id, maintenancePrefix) {
		return fmt.Errorf("%w request: a maintenance window is changed in the config", silence.ErrInvalid)
	}
	s, ok := p.desk.silences[id]
	if !ok || !s.Ends.After(now) {
		return fmt.Errorf("silence %q: %w", id, silence.ErrNotFound)
	}
	s.Ends = now.Round(0)
	p.desk.putSilence(s)
	return nil
}

// acknowledge keeps the first acknowledgement of an incident.
func (p *planner) acknowledge(now time.Time, subjectKey, by string) error {
	if strings.TrimSpace(by) == "" || len(by) > mostNameBytes {
		return fmt.Errorf("%w acknowledgement: say who, in at most %d bytes", silence.ErrInvalid, mostNameBytes)
	}
	if !p.openSubjects()[subjectKey] {
		return fmt.Errorf("open incident %q: %w", subjectKey, silence.ErrNotFound)
	}
	if _, ok := p.desk.acks[subjectKey]; !ok {
		ack := model.Acknowledgement{By: by, At: now}
		p.desk.acks[subjectKey], p.desk.changed[ackPrefix+subjectKey], p.desk.stale = ack, ack, true
	}
	return nil
}

// voidAcknowledgement is for an incident that has ended, or become another than the one someone took on.
func (p *planner) voidAcknowledgement(subject model.Subject) {
	if p.role != following && len(p.desk.acks) > 0 {
		p.desk.dropAcknowledgement(subject.Key())
	}
}

// openSubjects returns the keys of the subjects that are open here or in the ledger.
func (p *planner) openSubjects() map[string]bool {
	keys := map[string]bool{}
	for _, c := range p.clusters {
		for subject := range c.open {
			keys[subject.Key()] = true
		}
	}
	for d := range p.all() {
		if d.Incident.Open() && (d.followed == 0 || d.followed != p.pass) {
			keys[d.Subject.Key()] = true
		}
	}
	return keys
}
