package receivers_test

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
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

var kinds = receivers.Kinds

// sendWithSecrets sends to base with a marked secret in every setting, and fails if the error contains one.
func sendWithSecrets(ctx context.Context, t *testing.T, kind model.ReceiverKind, base string) error {
	t.Helper()
	app := model.SlackApp{Token: "xoxb-PLANTED-bot", AppToken: "xapp-PLANTED-app", APIURL: base + "/api/"}
	sender := rig.Must(receivers.New(model.Routing{Slack: app}, model.Receiver{
		Kind: kind, Channel: "#payments", URLs: []model.Secret{model.Secret(base + "/hook/PLANTEDpath?key=PLANTEDquery")},
		RoutingKey: "PLANTEDroutingkey0123456789abcde", Username: "thumper", Password: "PLANTED password",
	}))(t)
	incidents := []model.Incident{rig.Incident("orders", time.Now())}
	_, err := sender.Send(ctx, notify.Post{
		Kind: notify.Opened, At: time.Now(), Owner: "payments", Incidents: incidents,
		Alerts: []notify.Alert{{Owner: "payments"}},
	})
	visible := fmt.Sprintf("%+v %v", sender.Traits(), err)
	basicAuth := base64.StdEncoding.EncodeToString([]byte("thumper:PLANTED"))
	if strings.Contains(visible, "PLANTED") || strings.Contains(visible, basicAuth) || len(visible) > 2000 {
		t.Errorf("this is too long, or contains a secret: %s", visible)
	}
	return err
}

// writeRaw sends reply without HTTP framing. An empty reply resets the connection.
func writeRaw(t *testing.T, w http.ResponseWriter, r *http.Request, reply string) {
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

func TestEverySenderClassifiesEveryFault(t *testing.T) {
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
	reset := serve(t, func(w http.ResponseWriter, r *http.Request) { writeRaw(t, w, r, "") })
	notHTTP := serve(t, func(w http.ResponseWriter, r *http.Request) { writeRaw(t, w, r, r.RequestURI+"\r\n\r\n") })

	for _, c := range []struct {
		name, base string
		want       notify.Failure
		reason     string
	}{
		{"refused", "http://" + rig.Loopback(rig.FreePort()), notify.Retry, "cannot connect"},
		{"untrusted certificate", untrusted.URL, notify.Unreachable, "certificate"},
		{"reset", reset, notify.Uncertain, "no answer"},
		{"not HTTP", notHTTP, notify.Uncertain, "no answer"},
		{"redirect", serve(t, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere+r.RequestURI, http.StatusTemporaryRedirect)
		}), notify.Unreachable, "redirects are not followed"},
		{"401 that echoes", serve(t, echo(http.StatusUnauthorized)), notify.Unreachable, "check the credentials"},
		{"413 that echoes", serve(t, echo(http.StatusRequestEntityTooLarge)), notify.Refused, "413"},
		{"429 that echoes", serve(t, echo(http.StatusTooManyRequests)), notify.Retry, "429"},
		{"501 that echoes", serve(t, echo(http.StatusNotImplemented)), notify.Unreachable, "501"},
		{"503 that echoes", serve(t, echo(http.StatusServiceUnavailable)), notify.Retry, "503"},
		{"502 that echoes", serve(t, echo(http.StatusBadGateway)), notify.Uncertain, "502"},
	} {
		for _, kind := range kinds {
			t.Run(c.name+"/"+string(kind), func(t *testing.T) {
				got := sendError(t, sendWithSecrets(t.Context(), t, kind, c.base))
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

func TestARefusedClientCertificateIsNotUncertain(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog, server.TLS = log.New(io.Discard, "", 0), &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	// The connection stays open, so that a reset cannot arrive before the TLS alert.
	server.Listener = keepOpen{server.Listener}
	server.StartTLS()
	defer server.Close()
	r := model.Receiver{Kind: model.JSONWebhook, URLs: []model.Secret{model.Secret(server.URL)}}
	r.TLS.InsecureSkipVerify = true
	_, err := rig.Must(receivers.New(model.Routing{}, r))(t).Send(t.Context(), notify.Post{Kind: notify.Trial})
	if got := sendError(t, err); got.Failure != notify.Retry || !strings.Contains(got.Reason, "certificate") {
		t.Errorf("got %+v", *got)
	}
}

// keepOpen is a listener whose connections close only after the client has closed them.
type keepOpen struct{ net.Listener }

func (l keepOpen) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return drainOnClose{conn}, err
}

type drainOnClose struct{ net.Conn }

func (c drainOnClose) Close() error {
	_, _ = io.Copy(io.Discard, c.Conn)
	return c.Conn.Close()
}

func TestAnIncompleteReplyCountsByItsStatus(t *testing.T) {
	t.Parallel()
	cutShort := serve(t, func(w http.ResponseWriter, r *http.Request) {
		writeRaw(t, w, r, "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n ")
	})
	endless := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		for r.Context().Err() == nil {
			_, _ = io.WriteString(w, strings.Repeat(" ", 1<<16))
		}
	})
	type outcome struct {
		kind model.ReceiverKind
		err  error
	}
	outcomes := make(chan outcome)
	for _, base := range []string{cutShort, endless} {
		for _, kind := range kinds {
			go func() { outcomes <- outcome{kind, sendWithSecrets(t.Context(), t, kind, base)} }()
		}
	}
	for range 2 * len(kinds) {
		// Slack's result is in the body. The other senders need only the status.
		got := <-outcomes
		switch {
		case got.kind == model.SlackChannel || got.kind == model.SlackWebhook:
			if sendError(t, got.err).Failure != notify.Uncertain {
				t.Errorf("%s: %v", got.kind, got.err)
			}
		case got.err != nil:
			t.Errorf("%s: %v", got.kind, got.err)
		}
	}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func sendError(t *testing.T, err error) *notify.SendError {
	t.Helper()
	failure, ok := errors.AsType[*notify.SendError](err)
	if !ok {
		t.Fatalf("want a SendError, got %v", err)
	}
	return failure
}
