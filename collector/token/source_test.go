package token

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

const clientSecret = "s3cret"

// inMemory calls a handler without a network, so that tests can use a fake clock.
type inMemory http.HandlerFunc

func (handle inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	reply.Header().Set("Content-Type", "application/json")
	handle(reply, r)
	return reply.Result(), r.Context().Err()
}

func sourceAt(t *testing.T, url string) *Source {
	settings := &model.OAuth2{TokenURL: url + "/token?key=" + clientSecret, ClientID: "id", ClientSecret: clientSecret}
	return &Source{endpoint: rig.Must(newEndpoint(*settings))(t)}
}

// provider issues the tokens t1, t2 and so on, each for an hour.
type provider struct {
	requests, issued atomic.Int64
	hangs            atomic.Bool
}

func newProvider(t *testing.T) (*provider, *Source) {
	p, s := new(provider), sourceAt(t, "http://provider.test")
	s.endpoint.client.Transport = inMemory(func(w http.ResponseWriter, r *http.Request) {
		p.requests.Add(1)
		if p.hangs.Load() {
			<-r.Context().Done()
			return
		}
		fmt.Fprintf(w, `{"access_token":"t%d","expires_in":3600}`, p.issued.Add(1))
	})
	return p, s
}

// useFor asks for the token every second, and returns the last token or problem.
func useFor(s *Source, d time.Duration) string {
	for end := time.Now().Add(d); ; time.Sleep(time.Second) {
		text, failure := s.Token(context.Background())
		switch {
		case time.Now().Before(end):
		case failure != nil:
			return failure.Error()
		default:
			return text.Reveal()
		}
	}
}

func TestCallersShareOneTokenUntilHalfOfItsLifetime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, s := newProvider(t)
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() { rig.Want(t, "the token", useFor(s, 29*time.Minute), "t1") })
		}
		callers.Wait()
		rig.Want(t, "the token", useFor(s, 2*time.Minute), "t2")
	})
}

func TestAnEndpointThatHangsMattersOnlyAfterExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, s := newProvider(t)
		useFor(s, 0)
		p.hangs.Store(true)
		rig.Want(t, "the token", useFor(s, 59*time.Minute), "t1")
		rig.WantText(t, useFor(s, time.Minute), "http://provider.test/token did not answer in time", "oauth2.token_url")
		if limit := int64(4 * 30); p.requests.Load() > limit {
			t.Errorf("%d requests in 30 minutes", p.requests.Load())
		}
		p.hangs.Store(false)
		rig.Want(t, "the token", useFor(s, time.Minute), "t2")
	})
}

func TestRefusedTokensAreReplacedLessAndLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, s := newProvider(t)
		s.RenewEarly(model.Secret(useFor(s, 0)))
		rig.Want(t, "the token", useFor(s, 2*time.Second), "t2")
		for range 3600 {
			s.RenewEarly(model.Secret(useFor(s, time.Second)))
		}
		if issued := p.issued.Load(); issued < 12 || issued > 24 {
			t.Errorf("%d tokens in an hour", issued)
		}
	})
}

func TestTokenFile(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		claims := fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(time.Minute).Unix())
		jwt := "a." + base64.RawURLEncoding.EncodeToString(claims) + ".c"
		s := &Source{login: model.TokenLogin{BearerFile: rig.WriteFile(t, dir, "token", jwt+"\n")}}
		rig.Want(t, "the token", useFor(s, 0), jwt)
		rig.WriteFile(t, dir, "token", "")
		rig.Want(t, "the token while the file is written", useFor(s, 5*time.Second), jwt)
		rig.WriteFile(t, dir, "token", jwt)
		rig.WantText(t, useFor(s, time.Minute), "bearer_token_file expired at 2000-01-01 00:01:00 UTC")
		rig.WriteFile(t, dir, "token", "opaque")
		rig.Want(t, "the token", useFor(s, 3*time.Second), "opaque")
		rig.WriteFile(t, dir, "token", "\xff\xfea\x00b\x00\r\x00\n\x00")
		rig.Want(t, "the token in UTF-16", useFor(s, 3*time.Second), "ab")
	})
}

func TestRepliesWithoutAToken(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{400, `{"error":"invalid_scope","error_description":"s3cret"}`, `refused client "id": invalid_scope`},
		{401, `{"error":"s3cret"}`, "Check oauth2.client_id"},
		{503, "s3cret", "answered 503"},
		{307, "", "no secret after a redirect"},
		{200, "<html>s3cret", "holds no access token"},
		{200, `{"access_token":"s3cret\nx"}`, "holds no access token"},
		{200, `{"access_token":"s3cret","expires_in":-5}`, "returns tokens that have expired"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			rig.Want(t, "the path", r.URL.Path, "/token")
			w.Header().Set("Location", "/other")
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		got := useFor(sourceAt(t, server.URL), 0)
		server.Close()
		if !strings.Contains(got, c.want) || strings.Contains(got, clientSecret) {
			t.Errorf("%d %s: got %q, want %q and no secret", c.status, c.body, got, c.want)
		}
	}
}

func TestUnknownCAPointsToTheEndpointsOwnTLS(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	rig.WantText(t, useFor(sourceAt(t, server.URL), 0), "TLS with the token endpoint", "oauth2.tls")
}

func TestScopesEscapeNames(t *testing.T) {
	rig.Want(t, "the scope", Scope("read", "/", Literal("a b*{sub}+")), "rabbitmq.read:%2F/a%20b%2A%7Bsub%7D%2B")
}
