package api

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"

	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
)

// Caller is the holder of a token.
type Caller struct {
	// Owner is "" for the top-level token, whose holder may change anything.
	Owner string `json:"owner"`
	// Name is the one given at sign-in.
	Name string `json:"name"`
	// session is nil if the request has the token itself.
	session *model.Session
}

// SignedIn reports whether a session stands for the token.
func (c Caller) SignedIn() bool { return c.session != nil }

// Admin reports whether the caller has the top-level token.
func (c Caller) Admin() bool { return c.Owner == "" }

// MayActFor reports whether the caller is that owner, or the admin.
func (c Caller) MayActFor(owner string) bool { return c.Admin() || c.Owner == owner }

// isAllOf reports whether the caller is the admin or the only owner. An empty list means all owners.
func (c Caller) isAllOf(owners []string) bool {
	isOther := func(owner string) bool { return owner != c.Owner }
	return c.Admin() || len(owners) > 0 && !slices.ContainsFunc(owners, isOther)
}

// author is the name to store with a change.
func (c Caller) author(by string) string {
	return cmp.Or(strings.TrimSpace(by), c.Name, c.Owner, "api")
}

// authorized makes a call that needs a token.
func authorized(change func(*http.Request, *View, Caller) (any, error)) call {
	return func(r *http.Request, v *View) (any, error) {
		if v.Caller == nil {
			return nil, v.noCaller
		}
		return change(r, v, *v.Caller)
	}
}

// refuseWrongToken is for a call that needs no token, but whose answer depends on one.
// It ignores the token of a login proxy.
func refuseWrongToken(handle call) call {
	return func(r *http.Request, v *View) (any, error) {
		if token := requestToken(r); v.Caller == nil && v.HasTokens() && token != "" && len(token) < unguessableLength {
			return nil, v.noCaller
		}
		return handle(r, v)
	}
}

func requestToken(r *http.Request) string {
	if token := r.Header.Get(wire.TokenHeader); token != "" {
		return token
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// tokens returns the config's by their owner, with "" for the top level.
func (v *View) tokens() map[string]model.Secret {
	tokens := map[string]model.Secret{}
	if v.Config.APIToken != "" {
		tokens[""] = v.Config.APIToken
	}
	for _, owner := range v.Config.Routing.Owners {
		if owner.APIToken != "" {
			tokens[owner.Name] = owner.APIToken
		}
	}
	return tokens
}

// HasTokens reports whether anyone can sign in.
func (v *View) HasTokens() bool { return len(v.tokens()) > 0 }

var errNoTokens = errorf(http.StatusForbidden,
	"changes are off, because the config has no token; set api_token, at the top or on an owner")

// identify finds the caller by the request's token, or else by its session.
func (s *Server) identify(r *http.Request, v *View) (*Caller, error) {
	if !v.HasTokens() {
		return nil, errNoTokens
	}
	cookie, _ := r.Cookie(sessionCookie)
	if token := requestToken(r); token != "" {
		// A login proxy adds a bearer token of its own to a browser's requests.
		if c, err := s.checkToken(r, v, token); err == nil || cookie == nil {
			return c, err
		}
	}
	if cookie != nil {
		return s.checkSession(r, v, cookie.Value)
	}
	return nil, errorf(http.StatusUnauthorized, "this needs a token: give the commands THUMPER_TOKEN or "+
		"--token-file, or send it as a bearer token or in the %s header", wire.TokenHeader)
}

// unguessableLength is that of a token which needs no limit on tries. Those of a login proxy are longer.
const unguessableLength = 200

func (s *Server) checkToken(r *http.Request, v *View, token string) (*Caller, error) {
	if len(token) >= unguessableLength {
		return v.holderOf(token)
	}
	return s.failures.limit(r, v.Now, token, func() (*Caller, error) { return v.holderOf(token) })
}

// holderOf compares hashes, and checks every token, so that its run time reveals nothing about them.
func (v *View) holderOf(token string) (c *Caller, _ error) {
	given := sha256.Sum256([]byte(token))
	for owner, secret := range v.tokens() {
		if wanted := sha256.Sum256([]byte(secret.Reveal())); subtle.ConstantTimeCompare(given[:], wanted[:]) == 1 {
			c = &Caller{Owner: owner}
		}
	}
	if c == nil {
		return nil, errorf(http.StatusUnauthorized, "the token is not one of those in the config")
	}
	return c, nil
}
