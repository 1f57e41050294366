package receivers_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

var kinds = []model.ReceiverKind{model.SlackChannel, model.SlackWebhook, model.Alertmanager, model.PagerDuty, model.JSONWebhook}

// sendPlanted sends to base with a marked secret in every place that holds one, and fails if one comes back.
func sendPlanted(ctx context.Context, t *testing.T, kind model.ReceiverKind, base string) error {
	t.Helper()
	app := model.SlackApp{Token: "xoxb-PLANTED-bot", AppToken: "xapp-PLANTED-app", APIURL: base + "/api/"}
	sender := rig.Must(receivers.New(model.Routing{Slack: app}, model.Receiver{
		Kind: kind, Channel: "#payments", URLs: []model.Secret{model.Secret(base + "/hook/PLANTEDpath?key=PLANTEDquery")},
		RoutingKey: routingKey, Username: "thumper", Password: "PLANTED password",
	}))(t)
	_, err := sender.Send(ctx, postOf(notify.Opened, rig.Incident("orders", time.Now())))
	visible := fmt.Sprintf("%+v %v", sender.Traits(), err)
	if strings.Contains(visible, "PLANTED") || strings.Contains(visible, base64.StdEncoding.EncodeToString([]byte("thumper:PLANTED"))) || len(visible) > 2000 {
		t.Errorf("a secret, or too much, is in: %s", visible)
	}
	return err
}

func raw(t *testing.T, w http.ResponseWriter, r *http.Request, reply string) {
	_, _ = io.Copy(io.Discard, r.Body)
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		t.Error(err)
		return
	}
	_, _ = io.WriteString(conn, reply)
	if reply == "" {
		_ = conn.(*net.TCPConn).SetLinger(0)
	}
	_ = conn.Close()
}

func TestEverySenderMeetsEveryFault(t *testing.T) {
	var followed atomic.Bool
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { followed.Store(true) })
	echo := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			dump, _ := httputil.DumpRequest(r, true)
			w.Header().Set("Retry-After", "99999999")
			http.Error(w, string(dump), status)
		}
	}
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()

	for _, c := range []struct {
		name, base string
		want       notify.Failure
		reason     string
	}{
		{"refused", "http://" + rig.Loopback(rig.FreePort()), notify.Retry, "cannot connect"},
		{"untrusted certificate", untrusted.URL, notify.Unreachable, "certificate"},
		{"reset", serve(t, func(w http.ResponseWriter, r *http.Request) { raw(t, w, r, "") }), notify.Uncertain, "no answer"},
		{"not HTTP", serve(t, func(w http.ResponseWriter, r *http.Request) { raw(t, w, r, r.RequestURI+"\r\n\r\n") }), notify.Uncertain, "no answer"},
		{"redirect", serve(t, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere+r.RequestURI, http.StatusTemporaryRedirect)
		}), notify.Unreachable, "redirects are not followed"},
		{"401 that echoes", serve(t, echo(http.StatusUnauthorized)), notify.Unreachable, "check the credentials"},
		{"413 that echoes", serve(t, echo(http.StatusRequestEntityTooLarge)), notify.Refused, "413"},
		{"429 that echoes", serve(t, echo(http.StatusTooManyRequests)), notify.Retry, "429"},
		{"502 that echoes", serve(t, echo(http.StatusBadGateway)), notify.Uncertain, "502"},
	} {
		for _, kind := range kinds {
			t.Run(c.name+"/"+string(kind), func(t *testing.T) {
				got := failureOf(t, sendPlanted(t.Context(), t, kind, c.base))
				if got.Failure != c.want || !strings.Contains(got.Reason, c.reason) || got.RetryAfter > time.Hour {
					t.Errorf("got %+v", *got)
				}
			})
		}
	}
	if followed.Load() {
		t.Error("a redirect was followed")
	}
}

// The drip is ended by the sender's own deadline, so all senders wait for it together.
func TestAReplyThatNeverEndsIsGivenUpOn(t *testing.T) {
	t.Parallel()
	stream := func(chunk string, pause time.Duration) string {
		return serve(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			for r.Context().Err() == nil {
				_, _ = io.WriteString(w, chunk)
				_ = http.NewResponseController(w).Flush()
				time.Sleep(pause)
			}
		})
	}
	type outcome struct {
		kind model.ReceiverKind
		err  error
	}
	outcomes := make(chan outcome)
	for _, base := range []string{stream(" ", 100*time.Millisecond), stream(strings.Repeat(" ", 1<<16), 0)} {
		for _, kind := range kinds {
			go func() { outcomes <- outcome{kind, sendPlanted(t.Context(), t, kind, base)} }()
		}
	}
	for range 2 * len(kinds) {
		// Slack's verdict is in the body. For the others the status was enough.
		switch got := <-outcomes; {
		case got.kind == model.SlackChannel || got.kind == model.SlackWebhook:
			if failureOf(t, got.err).Failure != notify.Uncertain {
				t.Errorf("%s: %v", got.kind, got.err)
			}
		case got.err != nil:
			t.Errorf("%s: %v", got.kind, got.err)
		}
	}
}
