package notify

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// slot is one owner's interest in one subject, on one receiver. Deliveries are
// matched to incidents by subject alone, because replicas differ in all times.
type slot struct {
	Subject model.Subject `json:"subject"`
	// For is whose findings they are. It is not Owner, who reads them, after a fallback or an escalation.
	For      string             `json:"for"`
	Owner    string             `json:"owner"`
	Receiver model.ReceiverKind `json:"receiver"`
}

// delivery is what a slot has been told of one episode. A slot has one at a time.
type delivery struct {
	slot
	// Episode is when the incident first opened, in Unix milliseconds. A relapse keeps it.
	Episode int64 `json:"episode"`
	// Incident is the owner's part of the incident, as last seen.
	Incident *model.Incident `json:"incident"`
	// Opening is Opened, Affected, Escalated or FirstStart, and Note is why it came to this owner.
	Opening Kind   `json:"opening"`
	Note    string `json:"note,omitempty"`

	// Message is nil until the opening is accepted.
	Message *message `json:"message,omitempty"`
	// Told is what posts have said, and Shown what the message itself shows.
	Told  stage `json:"told,omitzero"`
	Shown stage `json:"shown,omitzero"`
	// Doubt means that an opening or a resolution may have been accepted without our knowing.
	Doubt bool `json:"doubt,omitempty"`
	// Held are the severities under which a stateful receiver may have it open. Snapshots share the slice.
	Held []model.Severity `json:"held,omitempty"`
	// Posted is the time of the latest post. Reminders count from Reminded, and escalation from Alerted.
	Posted   time.Time `json:"posted,omitzero"`
	Alerted  time.Time `json:"alerted,omitzero"`
	Reminded time.Time `json:"reminded,omitzero"`

	// Level is the number of messages last told, and Arrival the latest dead letter's time.
	Level   float64   `json:"level,omitempty"`
	Arrival time.Time `json:"arrival,omitzero"`
	// Worse says what got worse, until it is told.
	Worse string `json:"worse,omitempty"`
	// Repeats counts the times that it came back before any of them could be told.
	Repeats int `json:"repeats,omitempty"`
	// MovedTo is the owner to whom a reload has given some of its findings.
	MovedTo string `json:"moved_to,omitempty"`
	// Forwarded means that the default owner has been given the closed incident.
	Forwarded bool `json:"forwarded,omitempty"`

	working
}

// working is the part of a delivery that a restart may lose.
type working struct {
	route    *route
	now      stage
	symptoms []model.Incident
	// numbers identifies the evidence that the message shows.
	numbers uint64
	// followed is the latest pass that found its incident, and turnedIn the batch that holds its opening or closing.
	followed, turnedIn uint64

	busy, gone bool
	// foreign marks one that another replica recorded; stray one that was opened while PostgreSQL was unreachable.
	foreign, stray bool
	// refused is why its latest post was refused.
	refused string

	refusedAt, calmSince, worsenedAt, turnedAt time.Time
}

// stage is an incident without its numbers.
type stage struct {
	Rules    ruleNames      `json:"rules,omitzero"`
	Findings int            `json:"findings,omitempty"`
	Severity model.Severity `json:"severity,omitempty"`
	// Closed and Acknowledged are in Unix milliseconds.
	Closed       int64 `json:"closed,omitempty"`
	Acknowledged int64 `json:"acknowledged,omitempty"`
	Silenced     bool  `json:"silenced,omitempty"`
}

// message is an accepted opening, which several deliveries may share.
type message struct {
	ID    string     `json:"id"`
	Ref   MessageRef `json:"ref,omitzero"`
	Began Kind       `json:"began"`
	At    time.Time  `json:"at"`
	// Address is the route's at the time.
	Address string `json:"address,omitempty"`
	// Frozen means that it can be edited no more.
	Frozen bool `json:"frozen,omitempty"`

	// members are its deliveries as of the pass numbered listed.
	members []*delivery
	listed  uint64

	editedAt, checkedAt, repliedAt time.Time
}

func (d *delivery) key() string {
	return fmt.Sprintf("%s%s/%d/%s/%s/%s", deliveryPrefix, d.Subject.Key(), d.Episode, url.PathEscape(d.For), url.PathEscape(d.Owner), d.Receiver)
}

func (d *delivery) told() bool { return d.Message != nil }

// unheard reports whether nothing that the owner may have read says that the incident is open.
func (d *delivery) unheard() bool { return (!d.told() || d.Told.Closed != 0) && !d.busy && !d.Doubt }

// settled reports whether the incident has closed, and the owner knows.
func (d *delivery) settled() bool { return d.now.Closed != 0 && d.Told.Closed == d.now.Closed }

// snapshot is a copy for the ledger that later work on d does not touch.
func (d *delivery) snapshot() *delivery {
	saved := *d
	saved.working = working{}
	if d.told() {
		saved.Message = new(*d.Message)
	}
	return &saved
}

func stageOf(incident *model.Incident) stage {
	s := stage{Severity: incident.Severity, Silenced: incident.SilencedBy != nil}
	for f := range unresolved(incident) {
		s.Rules.RuleSet |= model.Rules(f.Rule)
		s.Findings++
	}
	if !incident.Open() {
		s.Closed = incident.Closed.UnixMilli()
	}
	if incident.Acknowledged != nil {
		s.Acknowledged = incident.Acknowledged.At.UnixMilli()
	}
	return s
}

// ruleNames is a rule set that is stored by name, since rules' numbers change between versions.
type ruleNames struct{ model.RuleSet }

func (r ruleNames) MarshalJSON() ([]byte, error) { return json.Marshal(slices.Collect(r.All())) }

func (r *ruleNames) UnmarshalJSON(text []byte) error {
	var rules []model.Rule
	err := json.Unmarshal(text, &rules)
	r.RuleSet = model.Rules(rules...)
	return err
}
