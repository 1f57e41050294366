package ui

import (
	"net/http"
	"strings"

	"github.com/thumper/thumper/docs"
	"github.com/thumper/thumper/internal/api"
	"github.com/thumper/thumper/internal/manual"
)

var manualRoute = route{Path: "docs/", template: "manual", Title: "Manual"}

// handleManual serves the manual. Its paths have the depth of its files, so that their relative links work.
func handleManual(mux *http.ServeMux, server *api.Server) {
	// The mux's own redirect has an absolute path, which would lose a proxy's prefix.
	mux.HandleFunc("GET /docs", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", manualRoute.Path)
		w.WriteHeader(http.StatusMovedPermanently)
	})
	mux.HandleFunc("GET /docs/images/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, docs.Files, "images/"+r.PathValue("file"))
	})
	mux.HandleFunc("GET /docs/{path...}", func(w http.ResponseWriter, r *http.Request) {
		p := &page{View: server.View(r), route: manualRoute}
		p.Root = strings.Repeat("../", strings.Count(r.URL.EscapedPath(), "/")-1)
		p.Status = p.View.Status("")
		status := http.StatusOK
		if path := r.PathValue("path"); path != "" {
			found, exists := manual.At(path)
			p.Manual, p.Title = &found, found.Title
			if !exists {
				status = http.StatusNotFound
				p.showError(status, "The manual has no such page.")
			}
		}
		p.write(w, status)
	})
}

// InManual reports whether this is a page of the manual. Those do not change, and need no script.
func (p *page) InManual() bool { return p.Path == manualRoute.Path }

// ManualPages lists the pages for the manual's index.
func (*page) ManualPages() []manual.Page { return manual.Pages() }
