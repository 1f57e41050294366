package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

//go:embed templates static
var files embed.FS

// templates are parsed on first use, so that the other commands do not pay for them.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(formats).ParseFS(files, "templates/*.html"))
})

// assets maps each static file to an address that changes with its content.
var assets = sync.OnceValue(func() map[string]string {
	addresses := map[string]string{}
	entries, _ := files.ReadDir("static") // embedded, so reading cannot fail
	for _, entry := range entries {
		content, _ := files.ReadFile("static/" + entry.Name())
		sum := sha256.Sum256(content)
		addresses[entry.Name()] = fmt.Sprintf("static/%s?v=%x", entry.Name(), sum[:6])
	}
	return addresses
})

// page is one address of the built-in page. All are at one depth, so that the
// same relative links work from each, behind any path prefix.
type page struct {
	path, template, title string
	filters               []string
	// size is how many items of its list it shows at a time.
	size    int
	content func(*view) (any, error)
}

var pages = []page{
	{"", "overview", "Overview", queueFilters, 50, (*view).overview},
	{"incidents", "incidents", "Incidents", findingFilters, 20, (*view).incidentList},
	{"queue", "queue", "", queueKey, 0, (*view).queuePage},
	{"nodes", "nodes", "Nodes", byCluster, 60, (*view).nodeList},
	{"audit", "audit", "Audit", findingFilters, 30, (*view).auditList},
	{"silences", "silences", "Silences", byOwner, 50, (*view).silenceList},
	{"notifications", "notifications", "Notifications", byOwner, 12, (*view).notificationList},
	{"sources", "sources", "Sources", byCluster, 100, (*view).sourceList},
}

// view is what a template sees.
type view struct {
	*moment
	page    page
	query   url.Values
	Title   string
	Filter  *filter
	Status  Status
	Content any
}

func (s *server) routePages(mux *http.ServeMux) {
	for _, p := range pages {
		pattern := "GET /" + p.path
		if p.path == "" {
			pattern += "{$}"
		}
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.show(w, r, p) })
	}
	mux.HandleFunc("GET /static/{file}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
		http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
	})
}

func (s *server) show(w http.ResponseWriter, r *http.Request, p page) {
	v := &view{moment: s.look(), page: p, Title: p.title}
	v.Status = v.status("")
	name, status := p.template, http.StatusOK
	if err := v.fill(r); err != nil {
		refused := refusal(err)
		name, status, v.Title, v.Content = "refusal", refused.Status, http.StatusText(refused.Status), refused.Message
	}
	var rendered bytes.Buffer
	if err := templates().ExecuteTemplate(&rendered, name, v); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(printable(rendered.String())) // a reader that has gone cannot be told
}

// printable spells out direction and control characters wherever they stand,
// so that no name can reorder the text around it.
func printable(html string) []byte {
	out := make([]byte, 0, len(html))
	for line := range strings.SplitSeq(html, "\n") {
		out = append(append(out, display.Printable(strings.TrimSuffix(line, "\r"))...), '\n')
	}
	return out
}

func (v *view) fill(r *http.Request) (err error) {
	if v.query, err = parseQuery(r); err != nil {
		return err
	}
	// Chat tools and proxies add parameters of their own to links.
	maps.DeleteFunc(v.query, func(key string, _ []string) bool {
		return !slices.Contains(v.page.filters, key) || key == "limit" || v.query.Get(key) == ""
	})
	if v.Filter, err = v.readFilter(v.query, v.page.filters); err != nil {
		return err
	}
	v.Filter.Limit = v.page.size
	v.Content, err = v.page.content(v)
	return err
}

// With links to this page, from its first item, with one parameter changed.
func (v *view) With(key, value string) string {
	query := maps.Clone(v.query)
	query.Del("offset")
	query.Set(key, value)
	if value == "" {
		query.Del(key)
	}
	return strings.TrimSuffix("./"+v.page.path+"?"+query.Encode(), "?")
}

// Here links to this page with no filter.
func (v *view) Here() string { return "./" + v.page.path }

// Filtered reports whether the reader has narrowed the list.
func (v *view) Filtered() bool {
	for key := range v.query {
		if key != "offset" && key != "sort" {
			return true
		}
	}
	return false
}

// Many reports whether there are several clusters to tell apart.
func (v *view) Many() bool { return len(v.config.Clusters) > 1 }

// Now is when the page was made.
func (v *view) Now() time.Time { return v.now }

// Links are the addresses of Grafana and of the management UIs.
func (v *view) Links() model.Links { return v.config.Routing.Links }

// Problems head every page. Only the page about sources lists them all.
func (v *view) Problems() []Problem {
	if v.page.path == "sources" {
		return v.Status.Problems
	}
	return first(v.Status.Problems, 3)
}

type tab struct {
	Path, Title string
	Current     bool
	Count       int
	Urgent      bool
}

// Tabs are the pages that the header links to.
func (v *view) Tabs() []tab {
	counts := map[string]int{
		"incidents": v.Status.Open, "audit": v.Status.Audit, "silences": v.Status.Silences, "sources": len(v.Status.Problems),
	}
	var tabs []tab
	for _, p := range pages {
		if p.title != "" {
			tabs = append(tabs, tab{"./" + p.path, p.title, p.path == v.page.path, counts[p.path], p.path == "incidents" || p.path == "sources"})
		}
	}
	return tabs
}

type choice struct {
	Key, Label, Chosen string
	Values             []string
}

// Choice describes the menu of one filter.
func (v *view) Choice(key, label string) choice {
	return choice{Key: key, Label: label, Chosen: v.query.Get(key), Values: v.known(key)}
}

// Kept are the filters in force that the page's form has no field for.
func (v *view) Kept(keys ...string) map[string]string {
	kept := map[string]string{}
	for _, key := range keys {
		if v.query.Has(key) {
			kept[key] = v.query.Get(key)
		}
	}
	return kept
}

// listing is one page of a list.
type listing[T any] struct {
	Items           []T
	From, To, Total int
	Previous, Next  string
}

// paginate shows the last page where the list has shrunk below the offset, as it does while incidents close.
func paginate[T, U any](v *view, all []T, show func(T) U) listing[U] {
	f := *v.Filter
	if f.Offset >= len(all) {
		f.Offset = max(len(all)-1, 0) / f.Limit * f.Limit
	}
	l := listing[U]{Items: convert(window(&f, all), show), From: f.Offset + 1, Total: len(all)}
	l.To = f.Offset + len(l.Items)
	if f.Offset > 0 {
		l.Previous = v.With("offset", strconv.Itoa(max(f.Offset-f.Limit, 0)))
	}
	if l.To < l.Total {
		l.Next = v.With("offset", strconv.Itoa(l.To))
	}
	return l
}
