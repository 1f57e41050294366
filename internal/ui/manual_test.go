package ui_test

import (
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

func TestEveryLinkOfTheManualWorksUnderAPathPrefix(t *testing.T) {
	const prefix = "/ops/thumper"
	fx, _ := apitest.PastShop(t, "pay.refund")
	links, bodies := regexp.MustCompile(`<(?:a|img|link) [^>]*(?:href|src)="([^"]*)"`), map[string]string{}
	for next := []*url.URL{{Path: prefix + "/docs/"}}; len(next) > 0; next = next[1:] {
		path, inPrefix := strings.CutPrefix(next[0].Path, prefix)
		if !inPrefix {
			t.Fatalf("%s is outside the prefix", next[0])
		}
		body, seen := bodies[path]
		if !seen {
			body = fx.Get(t, path)
			bodies[path] = body
		}
		if id := next[0].Fragment; id != "" && strings.Count(body, ` id="`+id+`"`) != 1 {
			t.Errorf("%s does not lead to exactly one element", next[0])
		}
		if seen || !strings.HasPrefix(path, "/docs/") {
			continue
		}
		apitest.WantNoText(t, body, ` style="`, "<script")
		for _, match := range links.FindAllStringSubmatch(body, -1) {
			if link := rig.Must(next[0].Parse(html.UnescapeString(match[1])))(t); !link.IsAbs() {
				next = append(next, link)
			}
		}
	}
	for rule := range model.AllRules.All() {
		rig.WantText(t, bodies["/"+display.RulePath(rule)], "<title>", rule.String()+" · Thumper", `<h2 id="what-to-do">`)
	}
}
