package history

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/thumper/thumper/model"
)

// A summary is what a report needs of one incident. Its record starts with search terms, so that a query can
// choose incidents without decoding any. The rest is CBOR, which decodes several times faster than JSON.
type summary struct {
	_ struct{} `cbor:",toarray"`
	// Queue is the subject's key, if that is a queue.
	Queue string
	// Closed is in Unix milliseconds, and 0 while it is open.
	Closed int64
	// Parts are empty for a drill or a notice, which no report counts.
	Parts []ownerPart
}

// ownerPart is one owner's share of an incident. Its durations are in milliseconds, and -1 for "not yet".
type ownerPart struct {
	_             struct{} `cbor:",toarray"`
	Owner         string
	Severity      int
	Open          bool
	ToAcknowledge int64
	ToResolve     int64
	Breaches      []breach
}

// breach is the worst of one rule's findings that have ended.
type breach struct {
	_    struct{} `cbor:",toarray"`
	Rule string
	// Peak is 0 if no higher limit would have prevented it. Span is the period of a rate, in seconds.
	Peak float64
	Span int64
	// Lasted is from passing the limit to clearing, in seconds.
	Lasted int64
	// LossCauses are set for messages-lost.
	LossCauses []string
}

// Each search term starts with one of these bytes, and ends with termEnd. endOfTerms follows the last.
const (
	endOfTerms byte = iota
	termEnd
	ownerTerm
	clusterTerm
	ruleTerm
	severityTerm
	nameTerm
)

// searchable replaces the bytes that separate terms.
func searchable(text string) string {
	return strings.Map(func(r rune) rune { return max(r, rune(nameTerm)+1) }, text)
}

// term writes all but names in capitals, two for each byte. A search is in lower case, so it matches only names.
func term(kind byte, text string) []byte {
	written := []byte{kind}
	if kind == nameTerm {
		return append(append(written, searchable(text)...), termEnd)
	}
	for _, b := range []byte(text) {
		written = append(written, 'A'+b>>4, 'A'+b&0xf)
	}
	return append(written, termEnd)
}

func encodeSummary(t *Timeline) ([]byte, error) {
	terms := slices.Concat(term(clusterTerm, t.Subject.Cluster), term(severityTerm, string(t.Severity)))
	add := func(kind byte, text string) {
		if next := term(kind, text); text != "" && !bytes.Contains(terms, next) {
			terms = append(terms, next...)
		}
	}
	add(nameTerm, strings.ToLower(t.Subject.Name))
	for i := range t.Findings {
		f := &t.Findings[i]
		add(ownerTerm, f.Owner)
		add(ruleTerm, f.Rule)
		add(nameTerm, strings.ToLower(f.Queue))
		add(nameTerm, strings.ToLower(f.Node))
	}
	var s summary
	if t.Subject.Kind == model.QueueSubject {
		s.Queue = t.Subject.Key()
	}
	if !t.Open() {
		s.Closed = t.Closed.UnixMilli()
	}
	if !t.Subject.Drill() && !t.Notice() {
		for _, owner := range t.Owners {
			s.Parts = append(s.Parts, t.partOf(owner))
		}
	}
	encoded, err := cbor.Marshal(s)
	return slices.Concat(terms, []byte{endOfTerms}, encoded), err
}

// cborDecoder accepts any name that a broker does, because the encoder has.
var cborDecoder, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()

func splitSummary(value []byte) (terms, encoded []byte) {
	terms, encoded, _ = bytes.Cut(value, []byte{endOfTerms})
	return terms, encoded
}

// decode replaces all of s, and reuses its lists.
func (s *summary) decode(key string, value []byte) error {
	_, encoded := splitSummary(value)
	if err := cborDecoder.Unmarshal(encoded, s); err != nil {
		return fmt.Errorf("record %q: %w", key, err)
	}
	return nil
}

// hasName reports whether one of the names among the terms matches the parts of a glob.
func hasName(terms []byte, parts []string) bool {
	for t := range bytes.SplitSeq(terms, []byte{termEnd}) {
		if len(t) > 0 && t[0] == nameTerm && model.MatchParts(parts, string(t[1:])) {
			return true
		}
	}
	return false
}

func (t *Timeline) partOf(owner string) ownerPart {
	part, ended, watched := ownerPart{Owner: owner, ToAcknowledge: -1, ToResolve: -1}, true, false
	var first, fired, last time.Time
	for i := range t.Findings {
		if f := &t.Findings[i]; f.Owner == owner {
			part.Severity, ended = max(part.Severity, f.Severity.Rank()), ended && !f.Ended.IsZero()
			first, fired = earlier(first, f.FirstEvidence), earlier(fired, f.Fired)
			if f.LastEvidence.After(last) {
				last = f.LastEvidence
			}
			watched = watched || f.Ending != model.Unwatched
			// Noise is what had an alert of its own, and went away.
			if !f.Ended.IsZero() && t.CausedBy == nil && !f.Leftover {
				part.addBreach(f)
			}
		}
	}
	// One that is no longer watched was not resolved.
	if part.Open = !ended; ended && watched {
		part.ToResolve = max(last.Sub(first).Milliseconds(), 0)
	}
	// An earlier one is that of a former name, or of the cause.
	own := func(e Event) bool { return e.Kind == Acknowledged && e.Owner == owner && fired.Sub(e.At) < time.Second }
	if i := slices.IndexFunc(t.Events, own); i >= 0 {
		part.ToAcknowledge = max(t.Events[i].At.Sub(fired).Milliseconds(), 0)
	}
	return part
}

func (p *ownerPart) addBreach(f *Finding) {
	lasted := max(f.Cleared.Sub(f.Since), f.LastEvidence.Sub(f.Since), 0)
	b := breach{Rule: f.Rule, Span: int64(f.Span.Seconds()), Lasted: int64(lasted.Seconds())}
	if f.Limit.Known && f.Unit == limitKeys[f.Rule].unit {
		b.Peak = f.Peak
	}
	if f.Rule == model.MessagesLost.String() {
		b.LossCauses = []string{f.Part}
	}
	if i := slices.IndexFunc(p.Breaches, func(other breach) bool { return other.Rule == f.Rule }); i >= 0 {
		p.Breaches[i].add(&b)
	} else {
		p.Breaches = append(p.Breaches, b)
	}
}

// add makes b cover another breach of its rule too.
func (b *breach) add(other *breach) {
	if b.Peak == 0 || other.Peak == 0 {
		b.Peak = 0
	} else {
		b.Peak = max(b.Peak, other.Peak)
	}
	b.Lasted, b.Span = max(b.Lasted, other.Lasted), max(b.Span, other.Span)
	for _, cause := range other.LossCauses {
		if !slices.Contains(b.LossCauses, cause) {
			b.LossCauses = append(b.LossCauses, cause)
		}
	}
}
