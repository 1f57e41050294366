package render_test

import (
	"slices"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func TestConnectionOfAnyFindingIsLinked(t *testing.T) {
	in := rig.Incident("orders", time.Now())
	bases := model.Links{UI: map[string]string{in.Subject.Cluster: "https://rmq"}}
	want := render.Span{Text: "Connection", URL: "https://rmq/#/connections/10.0.0.3%3A4000%20-%3E%2010.0.0.9%3A5672"}
	rig.Want(t, "linked", slices.Contains(render.Links(bases, &in), want), false)

	in.Findings = append(in.Findings, in.Findings[0])
	in.Findings[1].Connection = "10.0.0.3:4000 -> 10.0.0.9:5672"
	if links := render.Links(bases, &in); !slices.Contains(links, want) {
		t.Errorf("got %+v, want %+v", links, want)
	}
}

func TestTheRulesPageNeedsNoInternet(t *testing.T) {
	in := rig.Incident("orders", time.Now())
	post := notify.Post{Kind: notify.Opened, Incidents: []model.Incident{in}}
	rig.WantText(t, render.Text(model.Links{External: "https://example.com/thumper"}, post),
		"About backlog: https://example.com/thumper/docs/rules/backlog")
	rig.WantText(t, render.Text(model.Links{}, post), "About backlog: thumper docs backlog")
}
