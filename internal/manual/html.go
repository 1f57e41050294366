package manual

import (
	"fmt"
	"html/template"
	"io/fs"
	"net/url"
	"path"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	tableast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"

	"github.com/thumper/thumper/docs"
)

// HTML converts the page. Raw HTML is left out. Links stay relative, and lose their .md.
func (p Page) HTML() (template.HTML, error) {
	// The page's content security policy forbids the style attribute, which is the default way to align a cell.
	markdown := goldmark.New(goldmark.WithExtensions(
		extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))))
	source := []byte(p.Markdown)
	root := markdown.Parser().Parse(text.NewReader(source))
	anchors := map[string]int{}
	for _, node := range descendants(root) {
		switch node := node.(type) {
		case *ast.Heading:
			node.SetAttributeString("id", anchor(plainText(node, source), anchors))
		case *ast.Link:
			p.rewriteLink(node, source)
		case *tableast.Table:
			labelCells(node, source)
		}
	}
	var html strings.Builder
	err := markdown.Renderer().Render(&html, source, root)
	return template.HTML(strings.ReplaceAll(html.String(), "\t", "    ")), err
}

func descendants(parent ast.Node) (nodes []ast.Node) {
	for child := parent.FirstChild(); child != nil; child = child.NextSibling() {
		nodes = append(append(nodes, child), descendants(child)...)
	}
	return nodes
}

func plainText(parent ast.Node, source []byte) (plain string) {
	for _, node := range descendants(parent) {
		if node, isText := node.(*ast.Text); isText {
			plain += string(node.Value(source))
		}
	}
	return plain
}

// anchor makes a heading's ID as GitHub does, so that the same links work in both places.
func anchor(heading string, used map[string]int) string {
	id := strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r):
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
	used[id]++
	if used[id] > 1 {
		return fmt.Sprintf("%s-%d", id, used[id]-1)
	}
	return id
}

// rewriteLink replaces a link to a file that is not embedded with the file's path.
func (p Page) rewriteLink(link *ast.Link, source []byte) {
	address, err := url.Parse(string(link.Destination))
	if err != nil || address.IsAbs() || address.Path == "" {
		return
	}
	target := path.Join(path.Dir(p.Path), address.Path)
	if info, err := fs.Stat(docs.Files, target); err == nil && !info.IsDir() {
		address.Path = strings.TrimSuffix(address.Path, ".md")
		link.Destination = []byte(address.String())
		return
	}
	file := path.Join("docs", target)
	note := " (" + file + " in Thumper's source)"
	if plainText(link, source) == file {
		note = " (in Thumper's source)"
	}
	parent := link.Parent()
	for link.HasChildren() {
		parent.InsertBefore(parent, link, link.FirstChild())
	}
	parent.ReplaceChild(parent, link, ast.NewString([]byte(note)))
}

// labelCells gives the cells their columns' titles, because a phone shows each row as a card, with no header row.
func labelCells(table *tableast.Table, source []byte) {
	header := table.FirstChild()
	for row := header.NextSibling(); row != nil; row = row.NextSibling() {
		title := header.FirstChild()
		for cell := row.FirstChild(); cell != nil && title != nil; cell = cell.NextSibling() {
			cell.SetAttributeString("data-label", plainText(title, source))
			title = title.NextSibling()
		}
	}
}
