package manual_test

import (
	"testing"

	"github.com/thumper/thumper/internal/manual"
	"github.com/thumper/thumper/test/rig"
)

func TestFindTakesNamesAndLinks(t *testing.T) {
	for name, want := range map[string]string{
		"backlog": "rules/backlog", "backlog.md": "rules/backlog", "rules/backlog.md": "rules/backlog",
		"slack": "slack", "docs/slack.md": "slack", "../slack.md#buttons": "slack",
		"dead-letters": "rules/dead-letters", "dead-letters.md": "dead-letters",
		"": "", "embed.go": "", "../README.md": "", "images/page.png": "",
	} {
		page, _ := manual.Find(name)
		rig.Want(t, name, page.Path, want)
	}
}

func TestHTML(t *testing.T) {
	for markdown, want := range map[string]string{
		"## A queue's `max_wait`, [again](wait.md)": `<h2 id="a-queues-max_wait-again">`,
		"# Limits\n## Limits":                       `<h2 id="limits-1">`,
		"[a](../slack.md#buttons) [b](#c)":          `<a href="../slack#buttons">a</a> <a href="#c">b</a>`,
		"[the *rules*](../../deploy/rules.yml).":    "<p>the <em>rules</em> (deploy/rules.yml in Thumper's source).</p>",
		"[deploy](../../deploy)":                    "<p>deploy (in Thumper's source)</p>",
		"[a](https://example.com/a.md)":             `<a href="https://example.com/a.md">`,
		"| \"A\" |\n|--:|\n| 1 |":                   `<td align="right" data-label="&quot;A&quot;">1</td>`,
		"<script>alert(1)</script>":                 "<!-- raw HTML omitted -->",
	} {
		page := manual.Page{Path: "rules/backlog", Markdown: markdown}
		rig.WantText(t, string(rig.Must(page.HTML())(t)), want)
	}
}
