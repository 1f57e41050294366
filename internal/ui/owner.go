package ui

import (
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var linkTag = regexp.MustCompile(`<a [^>]*>`)

// keepOwner adds the owner to every link to another page. It works on the finished HTML, so that no template can
// forget it. Users' text is escaped by then, and cannot look like a tag.
func keepOwner(page, owner string) string {
	if owner == "" {
		return page
	}
	return linkTag.ReplaceAllStringFunc(page, func(tag string) string {
		before, rest, found := strings.Cut(tag, ` href="`)
		if !found || strings.Contains(tag, " data-in-place") { // such a link sets the filters itself
			return tag
		}
		link, after, _ := strings.Cut(rest, `"`)
		return before + ` href="` + html.EscapeString(withOwner(html.UnescapeString(link), owner)) + `"` + after
	})
}

// withOwner changes only a link that leads to one of the pages, and names no owner yet.
func withOwner(link, owner string) string {
	u, err := url.Parse(link)
	if err != nil || u.Host != "" || u.Path == "" {
		return link
	}
	query, path := u.Query(), strings.TrimPrefix(u.Path, "./")
	if query.Get("owner") != "" || !slices.ContainsFunc(routes, func(r route) bool { return r.Path == path }) {
		return link
	}
	query.Set("owner", owner)
	u.RawQuery = query.Encode()
	return u.String()
}
