package detection

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/cases"
)

// notification is one post to one owner.
type notification struct {
	at    time.Time
	owner string
	// rules are the diagnoses, and losses the causes of loss that it names.
	rules  model.RuleSet
	losses []model.LossCause
	// reply means a post in an incident's thread that mentions nobody.
	reply bool
	text  string
}

func (n notification) onlyBlind() bool { return n.rules == model.Rules(model.Blind) }

// inbox keeps what one monitor sends.
type inbox struct {
	url string
	// describe gives the monitor's view of a case's queue, if it has one.
	describe func(vhost string) string

	mu       sync.Mutex
	received []notification
}

// newInbox starts a webhook for posts of type T. convert returns false for those that are not alerts.
func newInbox[T any](t testing.TB, convert func(T) (notification, bool)) *inbox {
	box := &inbox{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var post T
		if err := json.NewDecoder(r.Body).Decode(&post); err != nil {
			t.Errorf("reading a post: %v", err)
		}
		if n, isAlert := convert(post); isAlert {
			n.at = time.Now()
			box.mu.Lock()
			defer box.mu.Unlock()
			box.received = append(box.received, n)
		}
	}))
	t.Cleanup(server.Close)
	box.url = server.URL
	return box
}

func (b *inbox) all() []notification {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.received)
}

type thumperPost struct {
	Kind        notify.Kind
	Owner, Text string
	Urgent      bool
	Incidents   []model.Incident
}

func fromThumper(post thumperPost) (notification, bool) {
	inThread := post.Kind == notify.RuleAdded || post.Kind == notify.Worsened || post.Kind == notify.Reminder
	n := notification{owner: post.Owner, reply: inThread && !post.Urgent, text: string(post.Kind) + ": " + post.Text}
	for _, incident := range post.Incidents {
		for _, f := range incident.Findings {
			n.rules |= model.Rules(f.Rule)
			if f.Rule == model.MessagesLost {
				n.losses = append(n.losses, model.LossCause(f.Part))
			}
		}
	}
	return n, post.Kind != notify.AuditDigest && post.Kind != notify.Resolved
}

type alertmanagerPost struct {
	GroupLabels struct{ Vhost string }
	Alerts      []struct {
		Labels struct{ Alertname, Diagnosis, Queue string }
	}
}

func fromAlertmanager(post alertmanagerPost) (notification, bool) {
	n := notification{owner: cmp.Or(post.GroupLabels.Vhost, cases.DefaultOwner)}
	for _, alert := range post.Alerts {
		n.text += alert.Labels.Alertname + " " + alert.Labels.Queue + "; "
		for name := range strings.FieldsSeq(alert.Labels.Diagnosis) {
			if rule, known := model.ParseRule(name); known {
				n.rules |= model.Rules(rule)
			}
		}
	}
	return n, true
}
