package notify

import (
	"context"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/model"
)

// Kind is the reason for a post.
type Kind string

// Posts that start a message.
const (
	// Opened is about one new incident.
	Opened Kind = "opened"
	// Missed is about one incident that opened and closed before it could be posted.
	Missed Kind = "missed"
	// Digest is about several incidents at once; some may have closed already.
	Digest Kind = "digest"
	// Affected says that another owner's incident, the first in Incidents, causes the rest.
	Affected Kind = "affected"
	// Escalated notifies another owner of an incident that nobody has acknowledged.
	Escalated Kind = "escalated"
	// FirstStart lists what was already wrong when Thumper first ran.
	FirstStart Kind = "first-start"
	// Standing is the daily list of dead-letter queues that hold messages and get no more.
	Standing Kind = "standing"
	// AuditDigest lists an owner's audit findings, or their changes.
	AuditDigest Kind = "audit"
	// LeftOpen lists for the default owner what Thumper cannot close, because the address no longer works.
	LeftOpen Kind = "left-open"
	// Report is an owner's scheduled report.
	Report Kind = "report"
	// Trial is the message of test-alert.
	Trial Kind = "trial"
)

// Posts about the message in Post.Message. Each is one request.
const (
	// Refreshed brings the message itself up to date. Only this kind edits; the others reply in its thread.
	Refreshed    Kind = "refreshed"
	RuleAdded    Kind = "rule-added"
	Worsened     Kind = "worsened"
	Reminder     Kind = "reminder"
	Acknowledged Kind = "acknowledged"
	Silenced     Kind = "silenced"
	Resolved     Kind = "resolved"
	Reopened     Kind = "reopened"
)

// Post is one notification for one owner.
type Post struct {
	Kind Kind
	At   time.Time
	// Owner is who reads it. The incidents may belong to another owner.
	Owner   string
	Mention bool
	// Incidents hold only the findings that concern this owner. There are
	// several in a digest, and in a post about a digest's message.
	Incidents []model.Incident
	// For is the owner of the symptoms in an Affected post, and in the posts about its message.
	For string
	// Alerts is for stateful receivers, and has one entry for each incident.
	Alerts []Alert
	// Rules are the ones that a RuleAdded or Worsened post is about.
	Rules model.RuleSet
	// Audit are new audit findings, and Fixed counts those that have gone.
	Audit []*model.Finding
	Fixed int
	// Report has only this owner.
	Report *history.Report
	// Note is a plain sentence to show with it: why it came to this owner, or what got worse.
	Note string
	// Message is the one to edit or reply to; Began is the kind that it started as.
	Message MessageRef
	Began   Kind
}

// Alert identifies an incident in a stateful receiver. Its names do not change when an owner is renamed.
type Alert struct {
	// Owner was notified. For is set if the findings belong to another owner.
	Owner string `json:"owner"`
	For   string `json:"for,omitempty"`
	// Severities are those with which it may be open there.
	Severities []model.Severity `json:"severities,omitempty"`
}

// MessageRef locates a message that a receiver accepted.
type MessageRef struct {
	Channel   string `json:"channel,omitempty"`
	Timestamp string `json:"ts,omitempty"`
}

// Sender delivers posts to one receiver. It does not retry or wait.
type Sender interface {
	// Send returns nil only once the post is accepted. Its errors are *SendError.
	// For a reply it returns Post.Message, or the reply's own location if that message was deleted.
	Send(ctx context.Context, post Post) (MessageRef, error)
	Traits() Traits
}

// Traits say what a receiver can do, and how fast.
type Traits struct {
	// RateLimitKey is the same for senders that share a rate limit, such as two owners of one channel.
	// It holds no secret.
	RateLimitKey string
	// Pace is the shortest time between two posts with that key.
	Pace time.Duration
	// Threads means that it returns a MessageRef, and can edit and reply.
	Threads bool
	// Stateful receivers keep their own record of each incident. They are sent
	// its state (as Opened, Refreshed or Resolved), and no reminders or audit digests.
	Stateful bool
	// Program means that a program reads the posts, so it is also told when a leftover ends.
	Program bool
	// Pages means that a post pages a person, so the receiver gets no drills.
	Pages bool
	// MaxIncidents is how many incidents one post may carry; 0 is any number.
	MaxIncidents int
	// Resend is how often an open incident must be sent again to stay open there.
	Resend time.Duration
}

// Failure says how to handle a failed post.
type Failure int

// The kinds of failure.
const (
	// Retry means that the post was not accepted, and may be later.
	Retry Failure = iota
	// Uncertain means that the post may have been accepted.
	Uncertain
	// Unreachable means that someone must fix the channel, token or address first.
	Unreachable
	// Refused means that this post will never be accepted as it is.
	Refused
	// MessageGone means that Post.Message cannot be edited or replied to any more.
	MessageGone
)

// SendError is why a post failed. Its reason holds no secret, and says what to fix.
type SendError struct {
	Failure    Failure
	RetryAfter time.Duration
	Reason     string
	// Answered means that the receiver itself reported the failure, so an Uncertain post has probably not arrived.
	Answered bool
}

func (e *SendError) Error() string { return e.Reason }
