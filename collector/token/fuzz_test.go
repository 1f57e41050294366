package token

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func FuzzTokenEndpointReplies(f *testing.F) {
	f.Add(uint8(0), false, `{"access_token":"t1","expires_in":3600}`)
	f.Add(uint8(0), false, `{"access_token":"a.eyJleHAiOjF9.c","expires_in":"-5"}`)
	f.Add(uint8(0), true, `access_token=two+words&expires_in=60`)
	f.Add(uint8(201), false, `{"error":"invalid_client","error_description":"wrong secret `+clientSecret+`"}`)
	f.Fuzz(func(t *testing.T, above200 uint8, isForm bool, body string) {
		status, e := http.StatusOK+int(above200), sourceAt(t, "http://provider.test").endpoint
		e.client.Transport = inMemory(func(w http.ResponseWriter, _ *http.Request) {
			if isForm {
				w.Header().Set("Content-Type", "application/x-www-form-urlencoded")
			}
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		})
		got, failure := e.request()
		if failure == nil {
			if !model.IsToken(got.text) || got.usable() && !got.expires.IsZero() && !got.renewAt.Before(got.expires) {
				t.Errorf("token %q is renewed at %s, and expires at %s", got.text.Reveal(), got.renewAt, got.expires)
			}
			return
		}
		// A reply can repeat the client secret, so a problem may depend only on its status and a known error code.
		known := *failure == *e.noToken() || *failure == *e.refused(status, "")
		for code := range fixByErrorCode {
			known = known || *failure == *e.refused(status, code)
		}
		if !known {
			t.Errorf("the problem is %v", failure)
		}
	})
}

// RFC 7519 allows a fraction of a second in exp.
func FuzzExpiryClaim(f *testing.F) {
	f.Add(1_900_000_000.0, "thumper")
	f.Add(1_900_000_000.25, `","exp":5,"x":"`)
	f.Add(1e300, "a.b")
	f.Fuzz(func(t *testing.T, seconds float64, subject string) {
		payload, err := json.Marshal(struct {
			Expires float64 `json:"exp"`
			Subject string  `json:"sub"`
		}{seconds, subject})
		if err != nil || seconds < 1 {
			return
		}
		jwt := "e30." + base64.RawURLEncoding.EncodeToString(payload) + "." + subject
		got := bearerToken(model.Secret(jwt))
		if seconds < 1<<33 && !got.expires.Equal(time.Unix(int64(seconds), 0)) || seconds >= 1<<33 && !got.usable() {
			t.Errorf("%s expires at %s", payload, got.expires)
		}
	})
}
