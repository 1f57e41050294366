package api

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
)

const (
	sessionCookie   = "thumper_session"
	sessionLifetime = 12 * time.Hour
)

// session is the content of the cookie. It is signed with its owner's token, so it needs no state on the
// server, works on every replica, and ends when that token changes.
type session struct {
	Caller
	Expires time.Time `json:"expires"`
}

func sign(content string, token model.Secret) string {
	mac := hmac.New(sha256.New, []byte(token.Reveal()))
	mac.Write([]byte(sessionCookie + content))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (v *View) readSession(cookie string) (*Caller, error) {
	var s session
	content, signature, _ := strings.Cut(cookie, ".")
	text, err := base64.RawURLEncoding.DecodeString(content)
	if err == nil {
		err = json.Unmarshal(text, &s)
	}
	token, known := v.tokens()[s.Owner]
	if err != nil || !known || !hmac.Equal([]byte(signature), []byte(sign(content, token))) || v.Now.After(s.Expires) {
		return nil, errorf(http.StatusUnauthorized, "the session has ended; sign in again")
	}
	s.SignedIn = true
	return &s.Caller, nil
}

// newCookie has no lifetime of its own, so it also ends when the browser closes.
func newCookie(r *http.Request, value string) *http.Cookie {
	return &http.Cookie{
		Name: sessionCookie, Value: value, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	}
}

// withCookie is a reply that also sets a cookie.
type withCookie struct {
	cookie *http.Cookie
	reply  *Caller
}

func (s *Server) signIn(r *http.Request, v *View) (any, error) {
	var request wire.SignInRequest
	if err := decodeBody(r, &request); err != nil {
		return nil, err
	}
	if err := silence.ValidateAuthor(request.Name); err != nil {
		return nil, err
	}
	if !v.HasTokens() {
		return nil, errNoTokens
	}
	c, err := s.checkToken(r, v, strings.TrimSpace(request.Token))
	if err != nil {
		return nil, err
	}
	c.Name = strings.TrimSpace(request.Name)
	text, err := json.Marshal(session{*c, v.Now.Add(sessionLifetime)})
	content := base64.RawURLEncoding.EncodeToString(text)
	return withCookie{newCookie(r, content+"."+sign(content, v.tokens()[c.Owner])), c}, err
}

func signOut(r *http.Request, _ *View) (any, error) {
	cookie := newCookie(r, "")
	cookie.MaxAge = -1
	return withCookie{cookie: cookie}, nil
}

// checkOrigin refuses a change that another site has made a browser ask for.
func (v *View) checkOrigin(r *http.Request) error {
	protection := http.NewCrossOriginProtection()
	// A proxy may have replaced the Host.
	if external, err := url.Parse(v.Config.Routing.Links.External); err == nil && external.Host != "" {
		_ = protection.AddTrustedOrigin(external.Scheme + "://" + external.Host) // it has only those two parts
	}
	if protection.Check(r) != nil {
		return errorf(http.StatusForbidden, "the request comes from another site; behind a proxy, set external_url")
	}
	return nil
}
