// Package jobs runs the dead-letter commands inside the server, for people who have no broker credentials.
//
// A job lives as long as its request. What must hold across replicas and restarts is on the
// broker: the queue's lock, and the marker of a preview that has been confirmed.
package jobs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/thumper/thumper/internal/dlq"
)

// Verb is what a job does.
type Verb string

// The verbs.
const (
	Inspect Verb = "inspect"
	Export  Verb = "export"
	Replay  Verb = "replay"
	Discard Verb = "discard"
)

// Verbs lists all verbs.
var Verbs = []Verb{Inspect, Export, Replay, Discard}

// These limit a request.
const (
	MaxBodies       = 1000
	maxFilterValues = 1000
	minRate         = 0.01
)

// The kinds of error. Any other is the broker's, or a *dlq.Refusal.
var (
	ErrInvalid  = errors.New("invalid request")
	ErrOff      = errors.New("actions on dead letters are off")
	ErrNotFound = errors.New("not found")
	ErrBusy     = errors.New("busy")
	ErrUnseen   = errors.New("no data")
)

// Caller is who asks for a job.
type Caller struct {
	// Owner is "" for the holder of the top-level token, who may act on every owner's dead letters.
	Owner string
	// By and Via are for the history.
	By, Via string
}

// Request describes a job. Its fields are public API.
type Request struct {
	// Cluster and Vhost may be empty if the queue's name is enough.
	Cluster          string     `json:"cluster,omitempty"`
	Vhost            string     `json:"vhost,omitempty"`
	Queue            string     `json:"queue"`
	Filter           dlq.Filter `json:"filter,omitzero"`
	Limit            int        `json:"limit,omitempty"`
	RiskLastDelivery bool       `json:"risk_last_delivery,omitempty"`
	// By names the person. It is stored beside the token's owner.
	By string `json:"by,omitempty"`
	// Server is the address to use in suggested commands. The default is external_url.
	Server string `json:"server,omitempty"`

	// Bodies is how many messages an inspection shows. IgnoreAge leaves the age out of its groups.
	Bodies    int  `json:"bodies,omitempty"`
	IgnoreAge bool `json:"ignore_age,omitempty"`

	// Yes is false for a dry run. With Preview, a dry run returns one, to be given as Confirms.
	Yes      bool         `json:"yes,omitempty"`
	Preview  bool         `json:"preview,omitempty"`
	Confirms *dlq.Preview `json:"confirms,omitempty"`

	To           string   `json:"to,omitempty"`
	Rate         float64  `json:"rate,omitempty"`
	MaxReplays   int64    `json:"max_replays,omitempty"`
	ResetHeaders []string `json:"reset_headers,omitempty"`
	KeepGoing    bool     `json:"keep_going,omitempty"`
	RiskDrop     bool     `json:"risk_drop,omitempty"`
	// From is the name of an export to replay. File has its content, which follows the request.
	From string    `json:"from,omitempty"`
	File io.Reader `json:"-"`
	// Again also sends the messages of that file that an earlier run has sent.
	Again bool `json:"again,omitempty"`

	// Lines asks for the lines of a replay's record, or of what a discard saves. An export always has its lines.
	Lines bool `json:"lines,omitempty"`
}

// Event is one line of a job's answer. Exactly one field is set. The first has Job, and the last has Result.
type Event struct {
	Job      string    `json:"job,omitempty"`
	Progress *Progress `json:"progress,omitempty"`
	Notice   string    `json:"notice,omitempty"`
	// Groups are those that an inspection has found so far.
	Groups []*dlq.Group    `json:"groups,omitempty"`
	Line   json.RawMessage `json:"line,omitempty"`
	Result *Result         `json:"result,omitempty"`
}

// Progress counts the messages that have been read.
type Progress struct {
	Done  int `json:"done"`
	Total int `json:"total"`
}

// Result is how a job ended. After an error, it still says what had been moved by then.
type Result struct {
	Inspection *dlq.Inspection `json:"inspection,omitempty"`
	Exported   *dlq.Exported   `json:"exported,omitempty"`
	Replayed   *dlq.Replayed   `json:"replayed,omitempty"`
	Discarded  *dlq.Discarded  `json:"discarded,omitempty"`
	// Text is the same as the command prints.
	Text string `json:"text,omitempty"`
	// Partial means that some messages could not be read or moved.
	Partial bool   `json:"partial,omitempty"`
	Stopped bool   `json:"stopped,omitempty"`
	Error   string `json:"error,omitempty"`
	// Err is the error behind Error, for callers in the server.
	Err error `json:"-"`

	// messages is the count for the history. It is also set after an error.
	messages int
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// Validate returns an ErrInvalid if the request makes no sense for the verb.
func (r *Request) Validate(verb Verb) error {
	f, changes := &r.Filter, verb == Replay || verb == Discard
	forReplay := r.To != "" || r.Rate != 0 || r.MaxReplays != 0 || len(r.ResetHeaders) > 0 || r.KeepGoing ||
		r.RiskDrop || r.From != ""
	switch {
	case !slices.Contains(Verbs, verb):
		return invalid("there is no action %q", verb)
	case r.Queue == "":
		return invalid("queue is required")
	case r.Limit < 0 || r.MaxReplays < 0 || f.OlderThan < 0 || f.NewerThan < 0 || r.Bodies < 0:
		return invalid("a number or a duration is negative")
	case r.Bodies > MaxBodies:
		return invalid("bodies can be at most %d", MaxBodies)
	case r.Rate != 0 && !(r.Rate >= minRate): // a flag can be NaN
		return invalid("rate must be at least %v", minRate)
	case len(f.Sources)+len(f.Reasons)+len(f.IDs)+len(f.Headers)+len(r.ResetHeaders) > maxFilterValues:
		return invalid("the filters can have at most %d values", maxFilterValues)
	case !changes && (r.Yes || r.Preview || r.Confirms != nil):
		return invalid("only replay and discard have a dry run")
	case forReplay && verb != Replay:
		return invalid("to, rate, max_replays, reset_headers, keep_going, risk_drop and from are only for replay")
	case r.Again && r.From == "":
		return invalid("again works only with from")
	case r.Yes && r.Preview, !r.Yes && r.Confirms != nil:
		return invalid("preview is for a dry run, and confirms needs yes")
	}
	for _, reason := range f.Reasons {
		if !slices.Contains(dlq.Reasons, reason) {
			return invalid("unknown reason %q; use one of: %s", reason, strings.Join(dlq.Reasons, ", "))
		}
	}
	return nil
}
