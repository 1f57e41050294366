package api

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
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

// session is the content of the cookie. It is signed with its owner's token, so it works on every
// replica, and ends when that token changes. The server stores only the sessions that were signed out.
type session struct {
	model.Session
	Name string `json:"name"`
}

func sign(content string, token model.Secret) string {
	mac := hmac.New(sha256.New, []byte(token.Reveal()))
	mac.Write([]byte(sessionCookie + content))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

var errSessionEnded = errorf(http.StatusUnauthorized, "the session has ended; sign in again")

func (s *Server) checkSession(r *http.Request, v *View, cookie string) (*Caller, error) {
	c, err := s.failures.limit(r, v.Now, cookie, func() (*Caller, error) { return v.readSession(cookie) })
	if err == nil && s.Notifier.SignedOut(*c.session) {
		return nil, errSessionEnded
	}
	return c, err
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
		return nil, errSessionEnded
	}
	return &Caller{Owner: s.Owner, Name: s.Name, session: &s.Session}, nil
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
	started := model.Session{ID: rand.Text(), Owner: c.Owner, Expires: v.Now.Add(sessionLifetime)}
	text, err := json.Marshal(session{started, c.Name})
	content := base64.RawURLEncoding.EncodeToString(text)
	return withCookie{newCookie(r, content+"."+sign(content, v.tokens()[c.Owner])), c}, err
}

func (s *Server) signOut(r *http.Request, v *View) (any, error) {
	// v.Caller would be the holder of the token, if the request has one too.
	if cookie, err := r.Cookie(sessionCookie); err == nil {
		if c, err := s.checkSession(r, v, cookie.Value); err == nil {
			s.Notifier.SignOut(*c.session)
		} else if !errors.Is(err, errSessionEnded) {
			return nil, err
		}
	}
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
