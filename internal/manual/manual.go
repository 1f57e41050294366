// Package manual finds the pages of the embedded manual, and converts them to HTML.
package manual

import (
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/thumper/thumper/docs"
)

const rulesDir = "rules/"

// Page is one Markdown file of the manual.
type Page struct {
	// Path is relative to docs/, and has no extension: "slack" or "rules/backlog".
	Path     string
	Title    string
	Markdown string
}

// Rule returns the name of the rule that the page describes, or "".
func (p Page) Rule() string {
	if name, found := strings.CutPrefix(p.Path, rulesDir); found {
		return name
	}
	return ""
}

// Pages lists all pages: first the topics, then the rules.
var Pages = sync.OnceValue(func() (pages []Page) {
	for _, pattern := range []string{"*.md", rulesDir + "*.md"} {
		files, _ := fs.Glob(docs.Files, pattern) // the patterns are valid
		for _, file := range files {
			content, _ := docs.Files.ReadFile(file) // embedded, so reading cannot fail
			firstLine, _, _ := strings.Cut(string(content), "\n")
			title := strings.ReplaceAll(strings.Trim(firstLine, "# \r"), "`", "")
			pages = append(pages, Page{strings.TrimSuffix(file, ".md"), title, string(content)})
		}
	}
	return pages
})

// At returns the page at a path, which may end in .md.
func At(path string) (Page, bool) {
	i := slices.IndexFunc(Pages(), func(p Page) bool { return p.Path == strings.TrimSuffix(path, ".md") })
	if i < 0 {
		return Page{}, false
	}
	return Pages()[i], true
}

// Find returns the page for the name of a rule or a topic, or for a link as a page has it.
// If a rule and a topic have the same name, the name alone means the rule, and the name with .md the topic.
func Find(name string) (Page, bool) {
	name, _, _ = strings.Cut(name, "#")
	name = strings.TrimPrefix(strings.TrimPrefix(name, "../"), "docs/")
	paths := []string{rulesDir + name, name}
	if strings.HasSuffix(name, ".md") {
		slices.Reverse(paths)
	}
	if page, found := At(paths[0]); found {
		return page, true
	}
	return At(paths[1])
}
