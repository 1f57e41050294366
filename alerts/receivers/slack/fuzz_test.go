package slack

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"

	slackapi "github.com/slack-go/slack"
	"golang.org/x/time/rate"

	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func FuzzAButtonActsOnWhatItWasMadeFor(f *testing.F) {
	f.Add("payments", "/", "pay.charge", uint8(1))
	f.Add("a|b c", "z:%2F", "\u00a0+\xff\n", uint8(60))
	f.Fuzz(func(t *testing.T, owner, vhost, name string, count uint8) {
		subject := model.Subject{Kind: model.QueueSubject, Cluster: "prod", Vhost: vhost, Name: name}
		targets := slices.Repeat([]target{{subject.Key(), owner}}, int(count))
		if value := pack(targets); !slices.Equal(unpack(value), targets) {
			t.Errorf("%q gives %q", value, unpack(value))
		}
		want := dlqTarget{render.DLQ{Owner: owner, Cluster: "prod", QueueID: model.QueueID{Vhost: vhost, Name: name}}, vhost}
		if got, ok := unpackDLQ(want.pack()); ok != (owner != "" && vhost != "" && name != "") || ok && got != want {
			t.Errorf("%q gives %+v, %v", want.pack(), got, ok)
		}
	})
}

// pressChecker stands for all that a press can reach, and fails the test if it is asked for too much.
type pressChecker struct {
	*testing.T
	user string
}

func (pressChecker) Routing() model.Routing {
	return model.Routing{Owners: []model.Owner{{
		Name: "payments", Operators: []string{"U1"}, Receivers: []model.Receiver{{Kind: model.SlackChannel, Channel: "#pay"}},
	}}}
}

func (c pressChecker) Acknowledge(_, owner, _, _ string) error {
	rig.Want(c, "it is for one owner", owner != "", true)
	return nil
}

func (c pressChecker) Silence(s model.Silence) (model.Silence, error) {
	rig.Want(c, "it is for one owner", len(s.Owners) == 1 && s.Owners[0] != "", true)
	rig.Want(c, "it is for one subject", s.Subject != "", true)
	return s, nil
}

func (c pressChecker) Inspect(_ context.Context, q render.DLQ, _ string) render.Failures {
	rig.Want(c, "owner", q.Owner, "payments")
	return render.Failures{}
}

func (c pressChecker) DryRun(_ context.Context, q render.DLQ, _ string) (render.Replay, Confirm) {
	rig.Want(c, "owner and operator", q.Owner+" "+c.user, "payments U1")
	return render.Replay{}, nil
}

// Do answers every call of Slack's API.
func (pressChecker) Do(*http.Request) (*http.Response, error) {
	reply := strings.NewReader(`{"ok":true,"channel":"C1","ts":"2.0"}`)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(reply)}, nil
}

func FuzzPress(f *testing.F) {
	const press = `{"type":"block_actions","user":{"id":"U1","name":"ann"},"channel":{"id":"C1","name":"pay"},
		"container":{"type":"message","channel_id":"C1","message_ts":"1.0"},"actions":[{"block_id":"b"}]}`
	f.Add(press, acknowledgeAction, "queue/prod/%2F/q|payments")
	f.Add(press, silenceHourAction, pack(slices.Repeat([]target{{"queue/prod/%2F/q", "payments"}}, 50)))
	f.Add(press, silenceDayAction, "|payments")
	f.Add(press, whyAction+":0", "%23pay payments prod %2F q.dlq")
	f.Add(press, replayAction+":0", "%23pay payments prod %2F q.dlq")
	f.Add(press, confirmAction, "z:AAAA")
	f.Fuzz(func(t *testing.T, payload, action, value string) {
		var press slackapi.InteractionCallback
		if json.Unmarshal([]byte(payload), &press) != nil {
			return
		}
		for _, a := range press.ActionCallback.BlockActions {
			a.ActionID, a.Value = action, value
		}
		c, a := pressChecker{t, press.User.ID}, rig.Must(newAPI(model.SlackApp{}, model.TLS{}))(t)
		a.Client = slackapi.New("", slackapi.OptionHTTPClient(c))
		l := newListener(a, c, c, slog.New(slog.DiscardHandler))
		l.dlq.poster.posts, l.dlq.poster.edits = rate.NewLimiter(rate.Inf, 0), rate.NewLimiter(rate.Inf, 0)
		l.handle(t.Context(), &press)
		l.dlq.running.Wait()
	})
}
