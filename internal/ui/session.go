package ui

import (
	"net/url"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

const signInPath = "sign-in"

// SignInLink leads to the sign-in page, and from there back to this one.
func (p *page) SignInLink() string {
	here := url.URL{Path: p.Path, RawQuery: p.Query.Encode()}
	return p.Root + signInPath + "?" + url.Values{"next": {here.String()}}.Encode()
}

// AfterSignIn is always one of the pages, so that no link can make the sign-in lead to another site.
func (p *page) AfterSignIn() string {
	path, encoded, _ := strings.Cut(p.Query.Get("next"), "?")
	query, err := url.ParseQuery(encoded)
	if err != nil || path == signInPath || !slices.ContainsFunc(routes, func(r route) bool { return r.Path == path }) {
		return "./"
	}
	return strings.TrimSuffix("./"+path+"?"+query.Encode(), "?")
}

func (p *page) loadSignIn() error {
	p.Title = "Sign in"
	return nil
}

// mayActForAny reports whether the viewer is signed in for one of the owners, or for all.
func (p *page) mayActForAny(owners []string) bool {
	return p.Caller != nil && (p.Caller.Admin() || slices.Contains(owners, p.Caller.Owner))
}

// MayAcknowledge is false once the incident is acknowledged for the viewer.
func (c card) MayAcknowledge() bool {
	if !c.Page.mayActForAny(c.Owners) || c.Acknowledged != nil {
		return false
	}
	_, done := c.Acknowledgements[c.Page.Caller.Owner]
	return !done
}

// MaySilence is false once all of the viewer's findings in the incident are silenced.
func (c card) MaySilence() bool {
	notifies := func(f model.TrackedFinding) bool {
		return f.Ended.IsZero() && c.Page.Caller.MayActFor(f.Owner) && c.Page.SilenceOf(&f.Finding) == nil
	}
	return c.Page.Caller != nil && c.SilencedBy == nil && slices.ContainsFunc(c.Findings, notifies)
}
