package api_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

const acknowledgeCharge = `{"subject": "` + chargeKey + `"}`

func signIn(t *testing.T, fx *apitest.Fixture, token string) (headers []string) {
	t.Helper()
	reply := fx.Call("POST", "/api/v1/session", `{"token": "`+token+`", "name": "on-call"}`).Result()
	defer reply.Body.Close()
	cookie := reply.Cookies()[0]
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || strings.Contains(cookie.Value, token) {
		t.Errorf("the cookie is %v", cookie)
	}
	return []string{"Cookie", cookie.Name + "=" + cookie.Value}
}

func TestASessionStandsForItsTokenUntilItEnds(t *testing.T) {
	for name, c := range map[string]struct {
		change func(fx *apitest.Fixture, cookie []string) []string
		status int
	}{
		"as it is": {func(_ *apitest.Fixture, cookie []string) []string { return cookie }, 204},
		"13 hours later": {func(fx *apitest.Fixture, cookie []string) []string {
			fx.Now = fx.Now.Add(13 * time.Hour)
			return cookie
		}, 401},
		"after the token has changed": {func(fx *apitest.Fixture, cookie []string) []string {
			fx.Conf.Routing.Owners[0].APIToken = "another"
			return cookie
		}, 401},
		"with another owner's signature": {func(fx *apitest.Fixture, cookie []string) []string {
			content, _, _ := strings.Cut(cookie[1], ".")
			_, signature, _ := strings.Cut(signIn(t, fx, "search-secret")[1], ".")
			return []string{"Cookie", content + "." + signature}
		}, 401},
		"behind a login proxy": {func(_ *apitest.Fixture, cookie []string) []string {
			return append(cookie, bearer("the-proxys-own")...)
		}, 204},
		"from another site": {func(_ *apitest.Fixture, cookie []string) []string {
			return append(cookie, "Sec-Fetch-Site", "same-site")
		}, 403},
		"from another site, in plain HTTP": {func(_ *apitest.Fixture, cookie []string) []string {
			return append(cookie, "Origin", "http://other.example.com")
		}, 403},
		"through a proxy that replaces the Host": {func(fx *apitest.Fixture, cookie []string) []string {
			fx.Conf.Routing.Links.External = "http://ops.example.com/thumper"
			return append(cookie, "Origin", "http://ops.example.com")
		}, 204},
	} {
		fx := apitest.Shop()
		headers := c.change(fx, signIn(t, fx, "payments-secret"))
		rig.Want(t, name, fx.Call("POST", "/api/v1/acknowledge", acknowledgeCharge, headers...).Code, c.status)
		if c.status == 204 {
			rig.Want(t, name, fx.Acks[0], chargeKey+" for payments by on-call")
		}
	}
}

func TestSigningOutEndsEveryCopyOfThatSessionOnly(t *testing.T) {
	fx := apitest.Shop()
	copied, other := signIn(t, fx, "payments-secret"), signIn(t, fx, "payments-secret")
	for _, headers := range [][]string{nil, append(bearer("admin-secret"), copied...), copied} {
		rig.Want(t, "signing out", fx.Call("DELETE", "/api/v1/session", "", headers...).Code, 200)
	}
	rig.Want(t, "a copy", fx.Call("POST", "/api/v1/acknowledge", acknowledgeCharge, copied...).Code, 401)
	rig.Want(t, "another session", fx.Call("POST", "/api/v1/acknowledge", acknowledgeCharge, other...).Code, 204)
}

func TestGuessingIsLimitedForEachAddress(t *testing.T) {
	fx := apitest.Shop()
	handler := fx.Handler()
	try := func(address, token string) int {
		r := httptest.NewRequest("POST", "/api/v1/session", strings.NewReader(`{"token": "`+token+`"}`))
		r.RemoteAddr = address
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, r)
		return w.Code
	}
	for i := range 30 {
		rig.Want(t, "a login proxy's token", try("192.0.2.1:1", fmt.Sprintf("%0500d", i)), 401)
		rig.Want(t, "the same old token", try("192.0.2.1:1", "old"), 401)
	}
	rig.Want(t, "a right one beside it", try("192.0.2.1:2", "admin-secret"), 200)
	for i := range 10 {
		rig.Want(t, "a guess", try(fmt.Sprintf("[2001:db8::%d]:1", i), fmt.Sprint("guess", i)), 401)
	}
	rig.Want(t, "a right one after ten guesses", try("[2001:db8::99]:1", "admin-secret"), 429)
	rig.Want(t, "another address", try("192.0.2.1:1", "admin-secret"), 200)
	fx.Now = fx.Now.Add(time.Minute)
	rig.Want(t, "a minute later", try("[2001:db8::99]:1", "admin-secret"), 200)
}

func TestMessageIDsAreShownOnlyToTheirOwner(t *testing.T) {
	fx := apitest.New()
	incident := fx.Fire(fx.AddQueue("pay.charge", "payments"), model.DeadLetters)
	incident.Findings[0].MessageIDs, fx.Report.Findings[0].MessageIDs = []string{"id-secret"}, []string{"id-secret"}
	for token, shown := range map[string]bool{"": false, "search-secret": false, "payments-secret": true} {
		for _, path := range []string{"api/v1/incidents", "api/v1/findings", "incidents", apitest.QueuePath("pay.charge")} {
			body := fx.Call("GET", "/"+path, "", bearer(token)...).Body.String()
			rig.Want(t, path+" for "+token, strings.Contains(body, "id-secret"), shown)
		}
	}
}

func FuzzOnlyTheCookieOfASignInIsAccepted(f *testing.F) {
	f.Add(uint8(0), uint8(0), "")
	f.Add(uint8(12), uint8(4), "c2Vh")
	f.Add(uint8(0), uint8(255), "e30.")
	f.Fuzz(func(t *testing.T, at, removed uint8, inserted string) {
		fx := apitest.Shop()
		name, issued, _ := strings.Cut(signIn(t, fx, "payments-secret")[1], "=")
		from := min(int(at), len(issued))
		cookie := name + "=" + issued[:from] + inserted + issued[min(from+int(removed), len(issued)):]
		want := http.StatusUnauthorized
		// The header's syntax allows quotes, spaces and other cookies around the value.
		read, err := (&http.Request{Header: http.Header{"Cookie": {cookie}}}).Cookie(name)
		if err == nil && read.Value == issued {
			want = http.StatusNoContent
		}
		rig.Want(t, cookie, fx.Call("POST", "/api/v1/acknowledge", acknowledgeCharge, "Cookie", cookie).Code, want)
	})
}
