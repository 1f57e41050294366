package render_test

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func TestFiguresShowOnlyWhereTheyAddToTheSummary(t *testing.T) {
	for _, c := range []struct {
		summary string
		limit   float64
		trend   []float32
		want    string
	}{
		{"12,400 messages ready, over the limit of 5,000", 5000, nil, ""},
		{"12,400 messages ready, of at most 13,000; it then drops", 13000, nil, ""},
		{"12,400 messages ready, over the limit of 5,000", 5000, []float32{0, 12400}, "Trend ▁█\n"},
		{"12,400 dead letters in orders.dlq", 0, nil, ""},
		{"12,400 dead letters in orders.dlq", 400, nil, "Limit 400 messages\n"},
	} {
		in := rig.Incident("orders", time.Now())
		f := &in.Findings[0]
		f.Summary, f.Limit, f.Trend = c.summary, model.Some(c.limit), c.trend
		text := render.Text(model.Links{}, notify.Post{Kind: notify.Opened, Incidents: []model.Incident{in}})
		if !strings.Contains(text, c.summary+"\n"+c.want+"Likely cause") {
			t.Errorf("want %q after the summary:\n%s", c.want, text)
		}
	}
}

func TestAlertListsOnlyTheRulesThatAreStillBroken(t *testing.T) {
	in := rig.Incident("orders", time.Now())
	ended := in.Findings[0]
	ended.Rule, ended.Ended = model.Stalled, time.Now()
	in.Findings = append(in.Findings, ended)
	if got := render.NewAlert(model.Links{}, notify.Post{Kind: notify.Opened}, &in); got.Rules != "backlog" {
		t.Errorf("the rules of the open incident are %q", got.Rules)
	}
	in.Closed = time.Now()
	if got := render.NewAlert(model.Links{}, notify.Post{Kind: notify.Resolved}, &in); got.Rules != "backlog,stalled" {
		t.Errorf("the rules of the closed incident are %q", got.Rules)
	}
}

func TestDrillIsMarkedInEveryText(t *testing.T) {
	drill, other := rig.Incident(model.DrillPrefix+"work", time.Now()), rig.Incident("orders", time.Now())
	alert := render.NewAlert(model.Links{}, notify.Post{Kind: notify.Opened}, &drill)
	if !strings.HasPrefix(alert.Summary, "[DRILL] ") || !strings.Contains(alert.Description, "This is a drill") {
		t.Errorf("got %+v", alert)
	}
	digest := render.Compose(notify.Post{Kind: notify.Digest, Incidents: []model.Incident{drill, other}}, render.Options{})
	if strings.Contains(digest.Title, "[DRILL]") || strings.Count(digest.String(), "• [DRILL] ") != 1 {
		t.Errorf("want only the drill's item marked:\n%s", digest)
	}
}

func TestNoQueueInADigestGetsTheAdviceOfAnother(t *testing.T) {
	for fixes, want := range map[string][]string{
		"A A":       {"Next step: A"},
		"A B A":     {"Next step for q0, q2: A", "Next step for q1: B"},
		" B":        {"Next step for q1: B"},
		"A B C D E": nil,
	} {
		var incidents []model.Incident
		for i, fix := range strings.Split(fixes, " ") {
			in := rig.Incident("q"+strconv.Itoa(i), time.Now())
			in.Findings[0].Rule, in.Findings[0].Fix = model.MessagesLost, fix
			incidents = append(incidents, in)
		}
		text := render.Text(model.Links{}, notify.Post{Kind: notify.Digest, Incidents: incidents})
		if got := regexp.MustCompile("Next step.*").FindAllString(text, -1); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", fixes, got, want)
		}
	}
}
