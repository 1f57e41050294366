package dlq

import (
	"fmt"
	"strings"

	"github.com/thumper/thumper/display"
)

// maxBadMessages is how many bad messages a result names.
const maxBadMessages = 100

// Outcome is what a pass over a queue did.
type Outcome struct {
	Cluster string `json:"cluster"`
	Vhost   string `json:"vhost"`
	Queue   string `json:"queue"`
	Method  Method `json:"method,omitempty"`
	// Depth is the ready messages at the start, and Remaining those at the end.
	Depth     int `json:"depth"`
	Read      int `json:"read"`
	Remaining int `json:"remaining"`
	// NotOwned counts the messages that an inspection or an export has read, and that its caller may not see.
	NotOwned int `json:"not_owned,omitempty"`
	// Consumers are others on the queue. What they hold cannot be read.
	Consumers int `json:"consumers"`
	// Cleared counts the temporary exchanges of killed runs that were removed.
	Cleared int `json:"leftovers_cleared"`
	// Incomplete says which messages should have been read, and were not.
	Incomplete string `json:"incomplete,omitempty"`
	// Unreadable counts the messages whose headers could not be decoded. They are in no group, export or replay.
	Unreadable int `json:"unreadable,omitempty"`
	// BadMessages are the first that could not be read, copied or published. MoreBadMessages counts the rest.
	BadMessages     []*BadMessage `json:"bad_messages,omitempty"`
	MoreBadMessages int           `json:"more_bad_messages,omitempty"`
	// Remedy lets the next run read what this one could not.
	Remedy *Remedy `json:"remedy,omitempty"`
}

// BadMessage is a message that stayed because of what it holds.
type BadMessage struct {
	MessageID string `json:"message_id"`
	// Position counts from 1, in the order of reading.
	Position  int `json:"position"`
	BodyBytes int `json:"body_bytes"`
	// Problem continues the sentence "The message …".
	Problem string `json:"problem"`
}

func (m *BadMessage) name() string {
	name := "the message without ID"
	if m.MessageID != "" {
		name = fmt.Sprintf("message %q", m.MessageID)
	}
	return fmt.Sprintf("%s (position %s, %s bytes)", name, number(m.Position), number(m.BodyBytes))
}

func (m *BadMessage) String() string { return m.name() + " " + m.Problem }

func (s *session) outcome() Outcome {
	return Outcome{Cluster: s.Cluster.Name, Vhost: s.ID.Vhost, Queue: s.ID.Name, Cleared: s.cleared}
}

// Command writes the thumper dlq command that does verb to the same queue. The flags must be quoted for a shell.
func (o *Outcome) Command(verb, connectionFlags, flags string) string {
	place := strings.TrimSpace(connectionFlags + " --cluster " + display.ShellQuote(o.Cluster))
	flags = place + " --vhost " + display.ShellQuote(o.Vhost) + " " + flags
	if strings.HasPrefix(o.Queue, "-") {
		return fmt.Sprintf("thumper dlq %s %s -- %s", verb, flags, display.ShellQuote(o.Queue))
	}
	return fmt.Sprintf("thumper dlq %s %s %s", verb, display.ShellQuote(o.Queue), flags)
}

// Failed reports whether some message was not handled.
func (o *Outcome) Failed() bool { return o.Incomplete != "" || len(o.BadMessages) > 0 }

// reportBad names a message in the result, once.
func (o *Outcome) reportBad(m *takenMessage, problem string) {
	switch {
	case m.reported:
	case len(o.BadMessages) < maxBadMessages:
		o.BadMessages = append(o.BadMessages, m.describe(problem))
	default:
		o.MoreBadMessages++
	}
	m.reported = true
}

func (m *takenMessage) describe(problem string) *BadMessage {
	bad := &BadMessage{MessageID: m.MessageId, Position: m.position, BodyBytes: len(m.Body), Problem: problem}
	if m.hidden {
		bad.MessageID = ""
	}
	return bad
}

func (o *Outcome) reportUnreadable(m *takenMessage, why error) {
	o.reportBad(m, "has headers that cannot be read: "+why.Error())
	o.Unreadable++
}
