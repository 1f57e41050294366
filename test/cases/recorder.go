package cases

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

// recorder keeps what Thumper sends to the owners' webhooks, and what its API shows each second.
// A webhook gets no edits, so only the API shows how a finding's text changes.
type recorder struct {
	webhook *httptest.Server

	mu          sync.Mutex
	sent, shown []record
	queues      []wire.Queue
}

// record is one incident at one time.
type record struct {
	model.Incident
	at time.Time
	// recipient is empty for a record from the API.
	recipient string
}

func newRecorder(t testing.TB) *recorder {
	r := &recorder{}
	r.webhook = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var post struct {
			At        time.Time
			Owner     string
			Incidents []model.Incident
		}
		if err := json.NewDecoder(request.Body).Decode(&post); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, incident := range post.Incidents {
			r.sent = append(r.sent, record{Incident: incident, at: post.At, recipient: post.Owner})
		}
	}))
	t.Cleanup(r.webhook.Close)
	return r
}

func (r *recorder) webhookURL(owner string) string { return r.webhook.URL + "/" + owner }

// poll reads the API until the test ends. It ignores errors, because a test may be restarting Thumper.
func (r *recorder) poll(t testing.TB, url string) {
	ctx, api := t.Context(), client.New(url, "")
	go func() {
		for retry.Sleep(ctx, time.Second) == nil {
			incidents, _ := api.Incidents(ctx, "")
			queues, _ := api.Queues(ctx, nil)
			r.mu.Lock()
			for _, incident := range incidents {
				r.shown = append(r.shown, record{Incident: incident.Incident, at: time.Now()})
			}
			if len(queues) > 0 {
				r.queues = queues
			}
			r.mu.Unlock()
		}
	}()
}

func (r *recorder) records() (sent, shown []record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.sent), slices.Clone(r.shown)
}

// queue returns the latest state of a case's work queue.
func (r *recorder) queue(c *Case) wire.Queue {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, q := range r.queues {
		if q.Vhost == c.Name && q.Name == work {
			return q
		}
	}
	return wire.Queue{}
}
