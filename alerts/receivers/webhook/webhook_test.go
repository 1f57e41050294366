package webhook_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers/webhook"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func TestPayload(t *testing.T) {
	bodies := make(chan []byte, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer sesame" || r.Header.Get("Content-Type") != "application/json" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		body, _ := io.ReadAll(r.Body)
		bodies <- body
	}))
	defer server.Close()
	routing := model.Routing{Links: model.Links{External: "https://thumper.example.com"}}
	r := model.Receiver{Kind: model.JSONWebhook, URLs: []model.Secret{model.Secret(server.URL)}, BearerToken: "sesame"}
	sender := rig.Must(webhook.New(routing, r))(t)
	began := time.Date(2026, 3, 9, 14, 2, 0, 0, time.UTC)
	post := notify.Post{Kind: notify.Opened, At: began.Add(30 * time.Second), Owner: "payments", Mention: true}
	post.Incidents = []model.Incident{rig.Incident("orders.created", began)}
	rig.Must(sender.Send(t.Context(), post))(t)
	var indented bytes.Buffer
	rig.Check(t, json.Indent(&indented, append(<-bodies, '\n'), "", "  "))
	rig.Golden(t, "testdata/webhook.json", indented.String())

	in := &post.Incidents[0]
	in.MessageCount, in.LossCauses = 492, map[model.LossCause]int64{model.LostByPurge: 492}
	post.Kind, *in = notify.Resolved, rig.Ended(*in, post.At, model.Lost)
	rig.Must(sender.Send(t.Context(), post))(t)
	const outcome = `"ending":"lost","message_count":492,"loss_causes":{"purged":492}`
	rig.Want(t, "outcomes, of the incident and its finding", bytes.Count(<-bodies, []byte(outcome)), 2)
}
