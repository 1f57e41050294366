package ui

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/historydoc"
	"github.com/thumper/thumper/internal/api"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/internal/manual"
	"github.com/thumper/thumper/model"
)

// page is the data of a template. The templates call its methods, and those of the View.
type page struct {
	*api.View
	route
	// Root leads from the page's address to the top level. It is "" outside the manual.
	Root   string
	Query  url.Values
	Filter *api.Filter
	// Owner is the configured owner that the address names, if any. Status and the links are then that owner's.
	Owner  string
	Status wire.Status
	// SearchNote says why the search was not applied.
	SearchNote string
	// Queue is set on a queue's page, and Error on the error page.
	Queue *api.QueueDetail
	Error string
	// Missing is set in place of Queue if the queue has findings, but does not exist.
	Missing *missingQueue
	// Past is set on the history's page, Incident on an incident's, and Document on that and on a report's.
	Past     history.Page
	Incident *history.Timeline
	Document *historydoc.Document
	// Sent is set on the page of notifications.
	Sent []model.Notification
	// Manual is set on a page of the manual other than its index.
	Manual *manual.Page
}

// load reads the request's filter, and what the route needs.
func (p *page) load(r *http.Request) (err error) {
	if p.Query, err = api.ParseQuery(r); err != nil {
		return err
	}
	if owner := p.Query.Get("owner"); slices.Contains(p.Choices("owner"), owner) {
		p.Owner = owner
	}
	// Chat tools and proxies add their own parameters to links.
	maps.DeleteFunc(p.Query, func(key string, _ []string) bool {
		return !slices.Contains(p.params, key) || key == "limit" || p.Query.Get(key) == ""
	})
	applied := maps.Clone(p.Query)
	if err := api.CheckSearch(p.Query.Get("q")); err != nil {
		p.SearchNote = err.Error()
		applied.Del("q")
	}
	if p.Owner != "" { // also on a page that has no filter for it
		p.Query.Set("owner", p.Owner)
	}
	p.Filter, err = p.ParseFilter(applied, p.params)
	if err == nil && p.read != nil {
		err = p.read(p)
	}
	return err
}

func (p *page) loadQueue() (err error) {
	p.Title = p.Filter.Name
	if p.Queue, err = p.QueueDetail(p.Filter); err != nil {
		if p.Missing = p.missingQueue(); p.Missing != nil {
			return nil
		}
	}
	return err
}

// With links to the start of this page's list, with one parameter changed.
func (p *page) With(key, value string) string {
	query := maps.Clone(p.Query)
	query.Del("offset")
	query.Del("before")
	query.Set(key, value)
	if value == "" {
		query.Del(key)
	}
	return strings.TrimSuffix("./"+p.Path+"?"+query.Encode(), "?")
}

// Filtered reports whether the query narrows the list.
func (p *page) Filtered() bool {
	for key := range p.Query {
		if key != "offset" && key != "before" && key != "sort" {
			return true
		}
	}
	return false
}

// ManyClusters reports whether names need their cluster beside them.
func (p *page) ManyClusters() bool { return len(p.Config.Clusters) > 1 }

type tab struct {
	route
	Count int
}

// Tabs are the links in the header.
func (p *page) Tabs() (tabs []tab) {
	s := p.Status
	counts := map[string]int{"incidents": s.Open, "audit": s.Audit, "silences": s.Silences, "sources": len(s.Problems)}
	for _, r := range routes {
		if r.Title != "" {
			tabs = append(tabs, tab{r, counts[r.Path]})
		}
	}
	return append(tabs, tab{route: manualRoute})
}

type menu struct {
	Key, Label, Selected string
	Values               []string
}

// Menu describes the drop-down menu of one filter.
func (p *page) Menu(key, label string) menu {
	return newMenu(key, label, p.Query.Get(key), p.Choices(key))
}

// newMenu adds the selected value if it is none of the usual ones, such as an owner that only the history has.
func newMenu(key, label, selected string, values []string) menu {
	if selected != "" && !slices.Contains(values, selected) {
		values = append(slices.Clip(values), selected)
	}
	return menu{key, label, selected, values}
}

// HiddenFilters returns those of the keys that are in the query. The page's form has no fields for them.
func (p *page) HiddenFilters(keys ...string) url.Values {
	query := maps.Clone(p.Query)
	maps.DeleteFunc(query, func(key string, _ []string) bool { return !slices.Contains(keys, key) })
	return query
}

// pager is the range of a list that a page shows, with links to the ranges before and after it.
type pager struct {
	Start, End, Total int
	Previous, Next    string
}

// Pager returns the last range if the list has become shorter than the offset, as it does when incidents close.
func (p *page) Pager(total int) pager {
	start := p.Filter.Offset
	if start >= total {
		start = max(total-1, 0) / p.pageSize * p.pageSize
	}
	r := pager{Start: start, End: min(start+p.pageSize, total), Total: total}
	if start > 0 {
		r.Previous = p.With("offset", strconv.Itoa(max(start-p.pageSize, 0)))
	}
	if r.End < total {
		r.Next = p.With("offset", strconv.Itoa(r.End))
	}
	return r
}
