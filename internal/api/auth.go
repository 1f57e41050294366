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

// caller is the holder of a token: either the admin, who may change anything, or one owner.
type caller struct {
	admin bool
	owner string
}

// isAllOf reports whether the caller is the admin or the only owner. An empty list means all owners.
func (c caller) isAllOf(owners []string) bool {
	isOther := func(owner string) bool { return owner != c.owner }
	return c.admin || len(owners) > 0 && !slices.ContainsFunc(owners, isOther)
}

// author is the name to store with a change.
func (c caller) author(by string) string { return cmp.Or(strings.TrimSpace(by), c.owner, "api") }

// authorized makes a call that needs a token.
func authorized(change func(*http.Request, *View, caller) (any, error)) call {
	return func(r *http.Request, v *View) (any, error) {
		c, err := v.authenticate(requestToken(r))
		if err != nil {
			return nil, err
		}
		return change(r, v, c)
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

// authenticate compares hashes, and checks every token, so that its run time reveals nothing about them.
func (v *View) authenticate(token string) (caller, error) {
	given, configured := sha256.Sum256([]byte(token)), false
	matches := func(secret model.Secret) bool {
		configured = configured || secret != ""
		wanted := sha256.Sum256([]byte(secret.Reveal()))
		return subtle.ConstantTimeCompare(given[:], wanted[:]) == 1 && secret != ""
	}
	c := caller{admin: matches(v.Config.APIToken)}
	for _, owner := range v.Config.Routing.Owners {
		if matches(owner.APIToken) {
			c.owner = owner.Name
		}
	}
	switch {
	case !configured:
		return c, errorf(http.StatusForbidden,
			"changes are off, because the config has no token; set api_token, at the top or on an owner")
	case token == "":
		return c, errorf(http.StatusUnauthorized, "this needs a token: give the commands THUMPER_TOKEN or "+
			"--token-file, or send it as a bearer token or in the %s header", wire.TokenHeader)
	case !c.admin && c.owner == "":
		return c, errorf(http.StatusUnauthorized, "the token is not one of those in the config")
	}
	return c, nil
}
