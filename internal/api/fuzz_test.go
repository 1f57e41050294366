package api

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/test/rig"
)

func FuzzSinceAndUntil(f *testing.F) {
	for _, seed := range []string{"7d", "1h30m", "2030-02-28", "2030-03-01T11:00:00 02:00", "300y", "0"} {
		f.Add(seed)
	}
	now := time.Date(2030, 3, 1, 12, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		at, err := parseTime("since", text, now)
		if err != nil {
			rig.Want(t, "status", StatusCode(err), http.StatusBadRequest)
			return
		}
		// Links to other pages repeat the time in this form.
		again, err := parseTime("since", at.UTC().Format(time.RFC3339Nano), now)
		if err != nil || !again.Equal(at) || at.Sub(now) > maxClockSkew || at.Year() < now.Year()-maxYearsBack {
			t.Errorf("%q is %s, and then %s, %v", text, at, again, err)
		}
	})
}

func FuzzJobRequest(f *testing.F) {
	f.Add(`{"queue":"q.dlq","by":"ann","limit":5,"filter":{"reasons":["rejected"]}}`)
	f.Add(`{"queue":"q.dlq","by":"ann","yes":true,` +
		`"confirms":{"id":"abcdefgh","at":"2030-03-01T12:00:00Z","hashes":"AA=="}}`)
	f.Add(`{"queue":"q.dlq","by":"ann","from":"saved.jsonl","rate":0.5} ` + "\r\n" + `{"body":"a"}` + "\n")
	f.Add(`{"queue":"q.dlq"}{}`)
	f.Add(`{"filter":{"reasons":[]}}`)
	f.Fuzz(func(t *testing.T, body string) {
		request, err := readJob(strings.NewReader(body))
		if err != nil {
			rig.Want(t, "status", StatusCode(err), http.StatusBadRequest)
			return
		}
		var file string
		if request.From != "" {
			file = string(rig.Must(io.ReadAll(request.File))(t))
			line, ok := strings.CutSuffix(body, "\n"+file)
			if !ok || !json.Valid([]byte(strings.TrimSpace(line))) {
				t.Errorf("the file is %q", file)
			}
		}
		// The server must read what the client writes for this request as the same request.
		line := string(rig.Must(json.Marshal(request))(t))
		again := rig.Must(readJob(strings.NewReader(line + "\n" + file)))(t)
		noEmptyFilter := strings.NewReplacer(`,"filter":{}`, "").Replace
		rig.Want(t, "request", noEmptyFilter(string(rig.Must(json.Marshal(again))(t))), noEmptyFilter(line))
	})
}
