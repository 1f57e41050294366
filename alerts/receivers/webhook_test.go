package receivers_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func TestTheWebhooksPayload(t *testing.T) {
	bodies := make(chan []byte, 1)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer sesame" || r.Header.Get("Content-Type") != "application/json" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		body, _ := io.ReadAll(r.Body)
		bodies <- body
	})
	sender := rig.Must(receivers.New(routing, model.Receiver{Kind: model.JSONWebhook, URLs: []model.Secret{model.Secret(url)}, BearerToken: "sesame"}))(t)
	began := time.Date(2026, 3, 9, 14, 2, 0, 0, time.UTC)
	post := postOf(notify.Opened, rig.Incident("orders.created", began))
	post.At, post.Mention = began.Add(30*time.Second), true
	rig.Must(sender.Send(t.Context(), post))(t)
	var indented bytes.Buffer
	rig.Check(t, json.Indent(&indented, append(<-bodies, '\n'), "", "  "))
	rig.Golden(t, "testdata/webhook.json", indented.String())
}
