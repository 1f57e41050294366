package notify

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// target identifies a delivery: one subject, for one owner, on one receiver.
// It holds no time, because replicas see the same incident at different times.
type target struct {
	Subject model.Subject `json:"subject"`
	// For owns the findings, and Owner gets the posts. They differ after a fallback or an escalation.
	For      string             `json:"for"`
	Owner    string             `json:"owner"`
	Receiver model.ReceiverKind `json:"receiver"`
}

// delivery is what a target has been sent about one incident. A target has one at a time.
type delivery struct {
	target
	// Episode is when the incident first opened, in Unix milliseconds. It stays the same if the incident reopens.
	Episode int64 `json:"episode"`
	// Incident is the owner's part of the incident, as last seen.
	Incident *model.Incident `json:"incident"`
	// Opening is Opened, Affected, Escalated or FirstStart, and Note says why this owner gets it.
	Opening Kind   `json:"opening"`
	Note    string `json:"note,omitempty"`

	// Message is nil until the opening is accepted.
	Message *message `json:"message,omitempty"`
	// Notified is what posts have said, and Shown is what the message itself shows.
	Notified summary `json:"told,omitzero"`
	Shown    summary `json:"shown,omitzero"`
	// Uncertain means that an opening or a resolution may have been accepted without our knowledge.
	Uncertain bool `json:"doubt,omitempty"`
	// Held are the severities with which a stateful receiver may have it open. Saved copies share the slice.
	Held []model.Severity `json:"held,omitempty"`
	// PostedAt is the time of the latest post. Reminders count from RemindedAt, and escalation from AlertedAt.
	PostedAt   time.Time `json:"posted,omitzero"`
	AlertedAt  time.Time `json:"alerted,omitzero"`
	RemindedAt time.Time `json:"reminded,omitzero"`

	// NotifiedDepth is the number of messages in the latest post, and LastArrival the latest dead letter's time.
	NotifiedDepth float64    `json:"level,omitempty"`
	LastArrival   time.Time  `json:"arrival,omitzero"`
	Losses        lossCounts `json:"losses,omitzero"`
	// Worse says what got worse, until that is posted.
	Worse string `json:"worse,omitempty"`
	// Repeats counts how often the incident reopened before any post about it could be sent.
	Repeats int `json:"repeats,omitempty"`
	// MovedTo is the owner to whom a reload has given some of its findings.
	MovedTo string `json:"moved_to,omitempty"`
	// Forwarded means that the closed incident was passed to the default owner.
	Forwarded bool `json:"forwarded,omitempty"`

	transient
}

// transient is the part of a delivery that is not saved.
type transient struct {
	recipient *recipient
	current   summary
	symptoms  []model.Incident
	// shownValues is the hash of the values that the message shows.
	shownValues uint64
	// seenInPass is the latest pass that found its incident.
	seenInPass uint64
	// transitionBatch is the batch of changes that holds its latest opening or closing.
	transitionBatch uint64

	sending, removed bool
	// fromSharedLedger means that another replica may have recorded it.
	fromSharedLedger bool
	// refusal is why its latest post was refused.
	refusal string

	refusedAt, improvedSince, worsenedAt, transitionAt time.Time
}

// summary is the state of an incident without its measured values.
type summary struct {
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
	// Address is the recipient's address when it was posted.
	Address string `json:"address,omitempty"`
	// ReadOnly means that it cannot be edited any more.
	ReadOnly bool `json:"frozen,omitempty"`

	// members are its deliveries in the index of version indexVersion.
	members      []*delivery
	indexVersion uint64

	editedAt, repliedAt time.Time
}

func (d *delivery) key() string {
	return fmt.Sprintf("%s%s/%d/%s/%s/%s",
		deliveryPrefix, d.Subject.Key(), d.Episode, url.PathEscape(d.For), url.PathEscape(d.Owner), d.Receiver)
}

func (d *delivery) posted() bool { return d.Message != nil }

func (d *delivery) closed() bool { return d.current.Closed != 0 }

// notifiedOpen reports whether the latest accepted post says that the incident is open.
func (d *delivery) notifiedOpen() bool { return d.posted() && d.Notified.Closed == 0 }

// mayShowOpen is like notifiedOpen, but includes posts whose result is unknown.
func (d *delivery) mayShowOpen() bool { return d.notifiedOpen() || d.sending || d.Uncertain }

// finished reports whether the incident has closed, and the owner was notified of that.
func (d *delivery) finished() bool { return d.closed() && d.Notified.Closed == d.current.Closed }

// skipNoticeResolution finishes the delivery of a notice that is posted and has closed. Its end is no news.
func (d *delivery) skipNoticeResolution() {
	if d.Incident.Notice() && d.posted() && !d.recipient.traits.Stateful {
		d.Notified.Closed = d.current.Closed
	}
}

// urgent reports whether the incident deserves mentions, reminders and escalation.
func (d *delivery) urgent() bool {
	return !d.closed() && d.current.Severity == model.Critical && !d.current.Silenced && !d.Subject.Drill()
}

// addedRules are the breached rules that no post has named.
func (d *delivery) addedRules() model.RuleSet {
	return d.current.Rules.RuleSet &^ d.Notified.Rules.RuleSet
}

func (d *delivery) severityRose() bool { return d.current.Severity.Rank() > d.Notified.Severity.Rank() }

// copyToSave returns a copy for the ledger that later changes to d do not affect.
func (d *delivery) copyToSave() *delivery {
	saved := *d
	saved.transient = transient{}
	if d.posted() {
		saved.Message = new(*d.Message)
	}
	return &saved
}

func summarize(incident *model.Incident) summary {
	s := summary{Severity: incident.Severity, Silenced: incident.SilencedBy != nil}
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

// ruleNames is a rule set that is stored by name, because rules' numbers change between versions.
type ruleNames struct{ model.RuleSet }

func (r ruleNames) MarshalJSON() ([]byte, error) { return json.Marshal(slices.Collect(r.All())) }

func (r *ruleNames) UnmarshalJSON(text []byte) error {
	var rules []model.Rule
	err := json.Unmarshal(text, &rules)
	r.RuleSet = model.Rules(rules...)
	return err
}
