package initconfig

import (
	_ "embed"
	"io"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
)

//go:embed thumper.yml.tmpl
var templateText string

var configTemplate = template.Must(template.New("thumper.yml").Funcs(template.FuncMap{
	"schemaURL": func() string { return config.SchemaURL }, "likelyAMQP": likelyAMQP, "plural": display.Plural,
	"causes": list[model.LossCause],
	"list":   list[string], "globs": list[model.Glob], "scalar": scalar, "comment": comment, "path": absolutePath,
}).Parse(templateText))

// Write writes the draft as YAML. It contains no secret.
func (d *Draft) Write(w io.Writer) error { return configTemplate.Execute(w, d) }

// Examples lists a few of the queues that the contract's wildcards match. It is "" if there is no wildcard.
func (c *contract) Examples() string {
	if !slices.ContainsFunc(c.Globs, func(g model.Glob) bool { _, exact := g.Exact(); return !exact }) {
		return ""
	}
	return examples(c.queues)
}

func examples(names []string) string {
	const maxExamples = 3
	return display.SomeOf(slices.Compact(slices.Sorted(slices.Values(names))), maxExamples)
}

// absolutePath is needed because the config may be saved in another folder.
func absolutePath(path string) (string, error) {
	path, err := filepath.Abs(path)
	return scalar(path), err
}

func likelyAMQP(cluster model.Cluster) string {
	api, err := url.Parse(cluster.UIURL)
	switch {
	case err != nil || api.Host == "":
		return "amqp://localhost:5672"
	case api.Scheme == "https":
		return "amqps://" + net.JoinHostPort(api.Hostname(), "5671")
	}
	return "amqp://" + net.JoinHostPort(api.Hostname(), "5672")
}

// list wraps a long list over several lines.
func list[T ~string](values []T) string {
	const width = 80
	var out strings.Builder
	column := 0
	for i, value := range values {
		text := scalar(string(value))
		switch {
		case i > 0 && column+len(text) > width:
			out.WriteString(",\n      ")
			column = 0
		case i > 0:
			out.WriteString(", ")
		}
		out.WriteString(text)
		column += len(text) + len(", ")
	}
	return "[" + out.String() + "]"
}

var (
	bare     = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]*$`)
	reserved = regexp.MustCompile(`(?i)^(null|true|false|yes|no|on|off|y|n)$`)
)

// scalar quotes text so that the config reads it back unchanged, and does not expand any of it as a variable.
func scalar(text string) string {
	if bare.MatchString(text) && !reserved.MatchString(text) {
		return text
	}
	return strconv.Quote(strings.ReplaceAll(text, "${", "$${"))
}

// comment keeps text on one line, and to characters that YAML allows.
func comment(text string) string {
	return strings.Map(func(r rune) rune {
		if strconv.IsPrint(r) {
			return r
		}
		return '?'
	}, text)
}
