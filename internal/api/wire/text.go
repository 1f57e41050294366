package wire

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// Clock writes times relative to Now, to the second.
type Clock struct{ Now time.Time }

// Since is the time from t until now.
func (c Clock) Since(t time.Time) string { return display.Duration(c.Now.Sub(t).Round(time.Second)) }

// Until is the time from now until t.
func (c Clock) Until(t time.Time) string { return display.Duration(t.Sub(c.Now).Round(time.Second)) }

// Ago says how long ago something last happened.
func (c Clock) Ago(t time.Time) string {
	switch {
	case t.IsZero():
		return "never"
	case c.Now.Sub(t) < time.Second:
		return "just now"
	}
	return c.Since(t) + " ago"
}

// Timestamp writes a date and time in UTC.
func Timestamp(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }

// Evidence is a finding's summary, to be shown under the heading of a queue. A summary calls its
// queue "it", so the queue's name is added if the heading names another queue.
func Evidence(f *model.Finding, heading string) string {
	alreadyNamed := strings.Contains(f.Summary, f.Queue) && !strings.Contains(heading, f.Queue)
	if f.Queue == "" || f.Queue == heading || alreadyNamed {
		return f.Summary
	}
	return f.Queue + ": " + f.Summary
}

// Ending says how a finding ended, as in "resolved" or "ended: 492 messages lost, by a purge".
func Ending(o model.Outcome) string {
	if o.Ending == "" || o.Ending == model.Recovered {
		return "resolved"
	}
	return "ended: " + cmp.Or(display.Outcome(o), string(o.Ending))
}

// Covers says in words what a silence matches.
func Covers(s model.Selector) string {
	parts := appendNames(nil, "queue", s.Queues)
	parts = appendNames(parts, "rule", s.Rules)
	parts = appendNames(parts, "owner", s.Owners)
	parts = appendNames(parts, "vhost", s.Vhost)
	parts = appendNames(parts, "cluster", s.Cluster)
	if subject, ok := model.ParseSubjectKey(s.Subject); ok {
		parts = append(parts, "the incident of "+display.SubjectTitle(subject, true))
	} else if s.Subject != "" {
		parts = append(parts, "incident "+s.Subject)
	}
	if len(parts) == 0 {
		return "everything"
	}
	return strings.Join(parts, "; ")
}

func appendNames[T any](parts []string, label string, values []T) []string {
	if len(values) == 0 {
		return parts
	}
	var names []string
	for _, value := range values {
		names = append(names, fmt.Sprint(value))
	}
	return append(parts, label+" "+strings.Join(names, ", "))
}
