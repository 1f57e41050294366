package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// tokenHeader carries the token where basic auth occupies Authorization.
const tokenHeader = "X-Thumper-Token"

// caller is what a token reaches: everything, or one owner's.
type caller struct {
	everything bool
	owner      string
}

// among reports whether the caller has a part in something of these owners.
func (c caller) among(owners []string) bool { return c.everything || slices.Contains(owners, c.owner) }

// alone reports whether nobody else has. No owners means everyone.
func (c caller) alone(owners []string) bool {
	return c.everything || len(owners) > 0 && !slices.ContainsFunc(owners, func(owner string) bool { return owner != c.owner })
}

func presented(r *http.Request) string {
	if token := r.Header.Get(tokenHeader); token != "" {
		return token
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// authorize compares digests, and with every token, so that the time it takes tells nothing of any.
func (m *moment) authorize(r *http.Request) (caller, error) {
	token, configured := presented(r), false
	given := sha256.Sum256([]byte(token))
	matches := func(secret model.Secret) bool {
		configured = configured || secret != ""
		wanted := sha256.Sum256([]byte(secret.Reveal()))
		return subtle.ConstantTimeCompare(given[:], wanted[:]) == 1 && secret != ""
	}
	c := caller{everything: matches(m.config.APIToken)}
	for _, owner := range m.config.Routing.Owners {
		if matches(owner.APIToken) {
			c.owner = owner.Name
		}
	}
	switch {
	case !configured:
		return c, refuse(http.StatusForbidden, "changes are off, because the config has no token; set api_token, at the top or on an owner")
	case token == "":
		return c, refuse(http.StatusUnauthorized, "this needs a token: give the commands THUMPER_TOKEN or --token-file, or send it as a bearer token or in the %s header", tokenHeader)
	case !c.everything && c.owner == "":
		return c, refuse(http.StatusUnauthorized, "the token is not one of those in the config")
	}
	return c, nil
}
