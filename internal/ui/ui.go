// Package ui serves the built-in pages, which it renders from an api.View. The pages show the verdicts
// in the Reports without making any of their own. Their scripts make every change through the API.
package ui

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"sync"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api"
)

//go:embed templates static
var files embed.FS

// templates are parsed on first use, so that the other commands start faster.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(funcs).ParseFS(files, "templates/*.html"))
})

// staticURLs maps each static file to a URL that changes with its content.
var staticURLs = sync.OnceValue(func() map[string]string {
	const hashBytes = 6
	urls := map[string]string{}
	entries, _ := files.ReadDir("static") // embedded, so reading cannot fail
	for _, entry := range entries {
		content, _ := files.ReadFile("static/" + entry.Name())
		hash := sha256.Sum256(content)
		urls[entry.Name()] = fmt.Sprintf("static/%s?v=%x", entry.Name(), hash[:hashBytes])
	}
	return urls
})

// route is one of the pages. All paths but the manual's have the same depth, so
// that the same relative links work from each page, behind any path prefix.
type route struct {
	Path, template string
	// Title is empty for a page that has no tab.
	Title    string
	params   []string
	pageSize int
	// read is for a page whose data can be missing. It runs before the template, so that it can set the status.
	read func(*page) error
}

var routes = []route{
	{"", "overview", "Overview", api.QueueParams, 50, nil},
	{"incidents", "incidents", "Incidents", api.FindingParams, 20, nil},
	{"history", "history", "History", api.HistoryParams, 30, (*page).loadHistory},
	{"incident", "incident", "", incidentParams, 0, (*page).loadIncident},
	{"report", "report", "Report", reportParams, 0, (*page).loadReport},
	{"queue", "queue", "", api.QueueKeyParams, 0, (*page).loadQueue},
	{"dead-letters", "dead-letters", "", api.QueueKeyParams, 0, (*page).loadDeadLetters},
	{signInPath, "sign-in", "", []string{"next"}, 0, (*page).loadSignIn},
	{"nodes", "nodes", "Nodes", api.ClusterParams, 60, nil},
	{"audit", "audit", "Audit", api.FindingParams, 30, nil},
	{"silences", "silences", "Silences", api.OwnerParams, 50, nil},
	{"notifications", "notifications", "Notifications", api.OwnerParams, 12, (*page).loadNotifications},
	{"sources", "sources", "Sources", api.ClusterParams, 100, nil},
}

// Handler serves the pages and their static files.
func Handler(server *api.Server) http.Handler {
	mux := http.NewServeMux()
	for _, route := range routes {
		pattern := "GET /" + cmp.Or(route.Path, "{$}")
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			render(w, r, route, server.View(r))
		})
	}
	handleManual(mux, server)
	mux.HandleFunc("GET /static/{file}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
		http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
	})
	return api.Middleware(mux)
}

func render(w http.ResponseWriter, r *http.Request, route route, view *api.View) {
	p, status := &page{View: view, route: route}, http.StatusOK
	err := p.load(r)
	p.Status = view.Status(p.Owner)
	if err != nil {
		status = api.StatusCode(err)
		p.showError(status, err.Error())
	} else if p.wantsMarkdown() {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8") // a browser would download text/markdown
		fmt.Fprint(w, p.Document.Markdown(view.Config.Routing.Links.External))
		return
	}
	p.write(w, status)
}

func (p *page) showError(status int, message string) {
	p.template, p.Title, p.Error = "error", http.StatusText(status), message
}

func (p *page) write(w http.ResponseWriter, status int) {
	var html strings.Builder
	if err := templates().ExecuteTemplate(&html, p.template, p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	// Escape control and text direction characters everywhere, so that no name can reorder the text around it.
	var body bytes.Buffer
	for line := range strings.SplitSeq(keepOwner(html.String(), p.Owner), "\n") {
		body.WriteString(display.Printable(strings.TrimSuffix(line, "\r")))
		body.WriteByte('\n')
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // it fails only if the client has disconnected
}
