// Package web shows Reports to people and to programs: the built-in page, the
// JSON API under /api/v1/, and the Go client of that API. It judges nothing,
// never calls a broker, and pages every list, so a reply stays small however
// large the estate is.
package web

import (
	"net/http"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
)

// Source is what is known about the clusters.
type Source interface {
	Reports() []*model.Report
	// Incidents are all the open ones, with their acknowledgements and silences.
	Incidents() []model.Incident
	Config() *config.Config
}

// Desk is where silences and acknowledgements are kept.
type Desk interface {
	Status() model.NotifierStatus
	Silence(model.Silence) (model.Silence, error)
	Unsilence(id string) error
	Acknowledge(subjectKey, by string) error
}

// Options are what the handler shows.
type Options struct {
	Source Source
	Desk   Desk
	// Now defaults to time.Now.
	Now func() time.Time
}

// policy lets the page load its own two files and itself, and nothing else.
const policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

type server struct{ Options }

// New returns the handler of the page and the API.
func New(options Options) http.Handler {
	if options.Now == nil {
		options.Now = time.Now
	}
	s, mux := &server{options}, http.NewServeMux()
	s.routeAPI(mux)
	s.routePages(mux)
	return gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	}))
}

// moment is what one request sees, so that the parts of a reply agree with each other.
type moment struct {
	now       time.Time
	config    *config.Config
	reports   []*model.Report
	incidents []model.Incident
	notifier  model.NotifierStatus
}

func (s *server) look() *moment {
	return &moment{
		now: s.Now(), config: s.Source.Config(), reports: s.Source.Reports(),
		incidents: s.Source.Incidents(), notifier: s.Desk.Status(),
	}
}
