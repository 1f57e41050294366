package render_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

var (
	lost      = model.Outcome{Ending: model.Lost, MessageCount: 492, LossCauses: map[model.LossCause]int64{"purged": 492}}
	discarded = model.Outcome{Ending: model.Discarded, MessageCount: 340}
	replayed  = model.Outcome{Ending: model.Replayed, MessageCount: 340}
)

func endedWith(outcome model.Outcome) model.Incident {
	in := rig.Incident("orders", time.Now())
	in.Outcome = outcome
	return rig.Ended(in, time.Now(), outcome.Ending)
}

func TestEveryMessageGivesTheCountAndOnlyARecoveryIsGreen(t *testing.T) {
	for want, outcome := range map[string]model.Outcome{
		"492 messages lost, by a purge": lost, "340 dead letters discarded": discarded, "340 dead letters replayed": replayed,
	} {
		for _, n := range []int{1, 3, 30} {
			incidents := make([]model.Incident, n)
			for i := range incidents {
				incidents[i] = endedWith(outcome)
			}
			for _, kind := range []notify.Kind{notify.Resolved, notify.Refreshed, notify.Missed, notify.Digest} {
				text := render.Text(model.Links{}, notify.Post{Kind: kind, Began: notify.Opened, Incidents: incidents})
				green := strings.Contains(text, "✅") || strings.Contains(text, "Recovered") || strings.Contains(text, "Resolved")
				if green || !strings.Contains(text, want) {
					t.Errorf("%s of %d incidents should say %q, and not be green:\n%s", kind, n, want, text)
				}
			}
		}
	}
}

func TestAlertHasTheOutcome(t *testing.T) {
	in := endedWith(lost)
	alert := render.NewAlert(model.Links{}, notify.Post{Kind: notify.Resolved}, &in)
	rig.WantText(t, alert.Summary, "Ended with loss: orders · backlog: 492 messages lost, by a purge.")
	rig.Want(t, "fields", fmt.Sprint(alert.Outcome), "map[ending:lost loss_causes:purged message_count:492]")
	in = rig.Incident("orders", time.Now())
	rig.Want(t, "fields while open", len(render.NewAlert(model.Links{}, notify.Post{}, &in).Outcome), 0)
}
