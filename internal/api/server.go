// Package api serves the JSON API under /api/v1/, and owns the View of the Reports that the API and the pages show.
// It judges nothing and never calls a broker. Every list is paged, so replies stay small however many queues there are.
package api

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/dlq/jobs"
	"github.com/thumper/thumper/model"
)

// Monitor provides what is known about the clusters.
type Monitor interface {
	Reports() []*model.Report
	// Incidents returns all open incidents, with their acknowledgements and silences.
	Incidents() []model.Incident
	Config() *config.Config
}

// Notifier reports on notifications, and stores silences, acknowledgements and the ends of sessions.
type Notifier interface {
	Status() model.NotifierStatus
	Silence(model.Silence) (model.Silence, error)
	Unsilence(id string) error
	Acknowledge(subjectKey, owner, by, reason string) error
	SignOut(model.Session)
	SignedOut(model.Session) bool
}

// Server is what the API and the pages read from.
type Server struct {
	Monitor  Monitor
	Notifier Notifier
	History  History
	Jobs     *jobs.Runner
	Now      func() time.Time

	failures failureLimit
}

// View is what one request sees. It is read once, so that the parts of a reply agree with each other.
type View struct {
	wire.Clock
	Config  *config.Config
	Reports []*model.Report
	// Caller is nil unless the request has a token or a session. noCaller then says why.
	Caller    *Caller
	noCaller  error
	incidents []model.Incident
	notifier  model.NotifierStatus
	history   History
	// ctx is the request's. It is here because templates read the history.
	ctx context.Context
}

// View reads the current state.
func (s *Server) View(r *http.Request) *View {
	v := &View{
		Clock: wire.Clock{Now: s.Now()}, Config: s.Monitor.Config(), Reports: s.Monitor.Reports(),
		incidents: s.Monitor.Incidents(), notifier: s.Notifier.Status(), history: s.History, ctx: r.Context(),
	}
	v.Caller, v.noCaller = s.identify(r, v)
	if v.Caller != nil {
		v.incidents = slices.Clone(v.incidents)
		for i := range v.incidents {
			v.incidents[i].Findings = v.withMessageIDs(v.incidents[i].Findings)
		}
	}
	return v
}

// contentSecurityPolicy lets a page load itself and its own static files, and nothing else.
const contentSecurityPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; " +
	"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Middleware adds the security headers and compression that the API and the pages share.
func Middleware(next http.Handler) http.Handler {
	return gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin") // with no-referrer, a form's Origin would be null
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	}))
}
