package notify

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

const (
	// After idleAfter without a dead letter, a dead-letter queue is idle, and the next arrival starts a new burst.
	idleAfter = time.Hour
	// A loss after a pause of burstLength starts a new burst.
	burstLength = time.Minute
)

// facts are all that decides whether an incident needs a post. Their times are in Unix milliseconds.
type facts struct {
	status
	// Critical are the rules with a critical finding. Active are those that breach, without idle dead-letter queues.
	Critical ruleNames `json:"critical,omitzero"`
	Active   ruleNames `json:"active,omitzero"`
	// Initial are the rules whose first evidence is from before the incident opened.
	Initial     ruleNames `json:"initial,omitzero"`
	DeadLetters tally     `json:"dead_letters,omitzero"`
	Lost        tally     `json:"lost,omitzero"`
}

// status is the part of the facts that a message shows.
type status struct {
	Rules        ruleNames      `json:"rules,omitzero"`
	Findings     int            `json:"findings,omitempty"`
	Severity     model.Severity `json:"severity,omitempty"`
	Closed       int64          `json:"closed,omitempty"`
	Acknowledged int64          `json:"acknowledged,omitempty"`
	Silenced     bool           `json:"silenced,omitempty"`
	// Affected means that the incident is another owner's, and causes this owner's symptoms.
	Affected bool `json:"affected,omitempty"`
}

// tally follows a count of messages that rises in bursts.
type tally struct {
	Count    float64 `json:"count"`
	Findings int     `json:"findings,omitempty"`
	RoseAt   int64   `json:"rose,omitempty"`
	Bursts   int     `json:"bursts,omitempty"`
}

// observe returns the facts of a part, which had the facts before.
func observe(now time.Time, pt part, before facts) facts {
	is := facts{status: status{Severity: pt.Severity, Silenced: pt.SilencedBy != nil, Affected: pt.affected}}
	if !pt.Open() {
		is.Closed = pt.Closed.UnixMilli()
	}
	if pt.Acknowledged != nil {
		is.Acknowledged = pt.Acknowledged.At.UnixMilli()
	}
	for f := range unresolved(pt.Incident) {
		is.Rules.add(f.Rule)
		is.Findings++
		if f.Severity == model.Critical {
			is.Critical.add(f.Rule)
		}
		if !f.Began.IsZero() && f.Began.Before(pt.Opened) {
			is.Initial.add(f.Rule)
		}
	}
	for i := range pt.symptoms {
		is.Active.RuleSet |= activeRules(now, &pt.symptoms[i])
	}
	if !pt.affected {
		is.Active.RuleSet |= activeRules(now, pt.Incident)
		is.DeadLetters, is.Lost = countDeadLetters(pt.Incident, before.DeadLetters), countLost(now, pt.Incident, before.Lost)
	}
	return is
}

func activeRules(now time.Time, incident *model.Incident) (rules model.RuleSet) {
	for f := range unresolved(incident) {
		if !f.Clearing && (f.Rule != model.DeadLetters || now.Sub(f.LastArrival) < idleAfter) {
			rules |= model.Rules(f.Rule)
		}
	}
	return rules
}

func countDeadLetters(incident *model.Incident, t tally) tally {
	t.Count = 0
	for f := range unresolved(incident) {
		if f.Rule != model.DeadLetters {
			continue
		}
		if f.Unit == model.Messages {
			t.Count += f.Value
		}
		// Whole minutes are enough, and need fewer writes.
		if arrival := f.LastArrival.Truncate(time.Minute); !arrival.IsZero() && arrival.UnixMilli() > t.RoseAt {
			// If it is unknown how long the queue was idle, any arrival after the first burst starts a new one.
			unknown := t.RoseAt == 0
			if unknown && f.LastArrival.Sub(incident.Opened) >= burstLength ||
				!unknown && arrival.Sub(time.UnixMilli(t.RoseAt)) >= idleAfter {
				t.Bursts++
			}
			t.RoseAt = arrival.UnixMilli()
		}
	}
	return t
}

// countLost includes the findings that have ended. The count of one loss
// rises for some sweeps while it is proven, so only a pause or a new cause starts a burst.
func countLost(now time.Time, incident *model.Incident, before tally) tally {
	t := tally{RoseAt: before.RoseAt, Bursts: before.Bursts}
	for i := range incident.Findings {
		if f := &incident.Findings[i]; f.Rule == model.MessagesLost {
			t.Count, t.Findings = t.Count+f.Value, t.Findings+1
		}
	}
	if t.Count > before.Count {
		if t.Findings > before.Findings || now.Sub(time.UnixMilli(t.RoseAt)) >= burstLength {
			t.Bursts++
		}
		t.RoseAt = now.UnixMilli()
	}
	return t
}

// ruleNames is a rule set that is stored by name, because rules' numbers change between versions.
type ruleNames struct{ model.RuleSet }

func (r *ruleNames) add(rule model.Rule) { r.RuleSet |= model.Rules(rule) }

func (r ruleNames) MarshalJSON() ([]byte, error) { return json.Marshal(slices.Collect(r.All())) }

func (r *ruleNames) UnmarshalJSON(text []byte) error {
	var rules []model.Rule
	err := json.Unmarshal(text, &rules)
	r.RuleSet = model.Rules(rules...)
	return err
}
