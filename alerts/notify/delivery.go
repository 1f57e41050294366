package notify

import (
	"net/url"
	"strings"
	"time"

	"github.com/thumper/thumper/model"
)

// target identifies a delivery: one owner's part of one subject, at one address.
// It holds no time, because replicas see the same incident at different times.
type target struct {
	Subject model.Subject `json:"subject"`
	// For owns the findings. It differs from the destination's owner after a fallback or an escalation.
	For string `json:"for"`
	// Leftover means that the findings date from before the first start.
	Leftover bool `json:"leftover,omitempty"`
	destination
}

func (t target) key() string {
	segments := []string{url.PathEscape(t.For), url.PathEscape(t.Owner), string(t.Receiver), url.PathEscape(t.Address)}
	if t.Leftover {
		segments = append(segments, "leftover")
	}
	return deliveryPrefix + t.Subject.Key() + "/" + strings.Join(segments, "/")
}

// delivery is what is true of a target's incident, and what the target was sent about it.
type delivery struct {
	target
	State state `json:"state"`
	// Incident is the owner's part as last seen, and Current are its facts.
	Incident *model.Incident `json:"incident"`
	Current  facts           `json:"current"`
	Sent     sent            `json:"sent,omitzero"`
	Mention  mention         `json:"mention,omitzero"`

	// Message is nil until a post is accepted, and Shown is what it shows now.
	Message *message `json:"message,omitempty"`
	Shown   status   `json:"shown,omitzero"`
	Alert   Alert    `json:"alert,omitzero"`

	Escalated bool `json:"escalated,omitempty"`
	// Note says why this owner gets the incident, and EndNote why the owner stops getting it before it ends.
	Note    string `json:"note,omitempty"`
	EndNote string `json:"end_note,omitempty"`
	// Repeats counts how often the incident reopened before any post about it could be sent.
	Repeats int `json:"repeats,omitempty"`
	// Forwarded means that the closed incident was passed to the default owner.
	Forwarded bool `json:"forwarded,omitempty"`

	recipient *recipient
	symptoms  []model.Incident
	// shownValues is the hash of the values that the message shows.
	shownValues uint64
	// seenInPass is the latest pass that found its incident.
	seenInPass       uint64
	sending, removed bool
	// resend means that another delivery's resolution may arrive after the post in flight, and undo it.
	resend bool
	// fromSharedLedger means that another replica may have recorded it.
	fromSharedLedger bool
	// refusal is why its latest post was refused.
	refusal   string
	refusedAt time.Time
	// failure is why its latest post failed.
	failure string
}

// message is an accepted opening, which several deliveries may share.
type message struct {
	ID        string     `json:"id"`
	Ref       MessageRef `json:"ref,omitzero"`
	Began     Kind       `json:"began"`
	At        time.Time  `json:"at"`
	Mentioned bool       `json:"mentioned,omitempty"`
	// ReadOnly means that it cannot be edited any more.
	ReadOnly bool `json:"frozen,omitempty"`

	// members are its deliveries in the index of that version. open counts those whose incident is open.
	members      []*delivery
	open         int
	indexVersion uint64
	resolutions  digest
	editedAt     time.Time
}

func (d *delivery) closed() bool { return d.Current.Closed != 0 }

// postedOnce reports whether the delivery gets no replies. Only edits follow its message.
func (d *delivery) postedOnce() bool {
	return d.Leftover || d.Incident.Notice() && !d.recipient.traits.Stateful
}

// finished reports whether the incident has closed, and needs no further post.
func (d *delivery) finished() bool {
	needsEnd := d.recipient.traits.Program && d.State.mayShowOpen()
	return d.closed() && !d.sending &&
		(d.State == resolved || d.Leftover && !needsEnd || !d.Leftover && d.State == open && d.postedOnce())
}

// copyToSave returns a copy for the ledger that later changes to d do not affect.
func (d *delivery) copyToSave() *delivery {
	saved := *d
	if d.Message != nil {
		saved.Message = new(*d.Message)
	}
	return &saved
}
