package web

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/thumper/thumper/display"
)

const apiRoot = "/api/v1/"

// pageBytes ends a page early, so that a reply stays under 300 KB whatever its items hold.
const pageBytes = 200 << 10

// The parameters of each kind of list.
var (
	paged          = []string{"offset", "limit"}
	byOwner        = slices.Concat([]string{"owner"}, paged)
	byCluster      = slices.Concat([]string{"cluster"}, paged)
	findingFilters = slices.Concat([]string{"q", "owner", "cluster", "vhost", "rule", "severity"}, paged)
	queueFilters   = slices.Concat([]string{"q", "owner", "cluster", "vhost", "rule", "state", "tier", "role", "contract", "sort"}, paged)
	queueKey       = []string{"cluster", "vhost", "name"}
)

// call answers one request with a value to send as JSON, or with nil for no content.
type call func(*http.Request, *moment) (any, error)

type methods map[string]call

func (s *server) routeAPI(mux *http.ServeMux) {
	routes := map[string]methods{
		"status": {"GET": read([]string{"owner"}, func(m *moment, f *filter) (any, error) { return m.status(f.Owner), nil })},
		"queues": {"GET": list("queues", queueFilters, func(m *moment, f *filter) []*row { return f.pick(m.rows()) }, (*row).summary)},
		"queue":  {"GET": read(queueKey, func(m *moment, f *filter) (any, error) { return m.detail(f) })},

		"incidents":     {"GET": list("incidents", findingFilters, (*moment).openIncidents, incidentOf)},
		"findings":      {"GET": list("findings", findingFilters, (*moment).findings, same)},
		"audit":         {"GET": list("findings", findingFilters, (*moment).audit, same)},
		"nodes":         {"GET": list("nodes", byCluster, (*moment).nodes, same)},
		"sources":       {"GET": list("sources", byCluster, (*moment).sources, same)},
		"receivers":     {"GET": list("receivers", byOwner, (*moment).receivers, same)},
		"notifications": {"GET": list("notifications", byOwner, (*moment).notifications, same)},
		"silences":      {"GET": list("silences", byOwner, (*moment).silences, same), "POST": s.addSilence},
		"silences/{id}": {"DELETE": s.removeSilence},
		"acknowledge":   {"POST": s.acknowledge},
	}
	for path, route := range routes {
		mux.HandleFunc(apiRoot+path, func(w http.ResponseWriter, r *http.Request) { s.answer(w, r, route) })
	}
	mux.HandleFunc("/api/", func(w http.ResponseWriter, _ *http.Request) {
		sendError(w, refuse(http.StatusNotFound, "no such call; %s has: %s", apiRoot, display.SomeOf(slices.Sorted(maps.Keys(routes)), 50)))
	})
}

func (s *server) answer(w http.ResponseWriter, r *http.Request, route methods) {
	handle := route[r.Method]
	if r.Method == http.MethodHead {
		handle = route[http.MethodGet]
	}
	if handle == nil {
		allowed := display.SomeOf(slices.Sorted(maps.Keys(route)), len(route))
		w.Header().Set("Allow", allowed)
		sendError(w, refuse(http.StatusMethodNotAllowed, "this call takes %s", allowed))
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	switch reply, err := handle(r, s.look()); {
	case err != nil:
		sendError(w, err)
	case reply == nil:
		w.WriteHeader(http.StatusNoContent)
	default:
		sendJSON(w, http.StatusOK, reply)
	}
}

func sendError(w http.ResponseWriter, err error) {
	refused := refusal(err)
	if refused.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	sendJSON(w, refused.Status, refused)
}

func sendJSON(w http.ResponseWriter, status int, reply any) {
	body, err := json.Marshal(reply)
	if err != nil {
		sendError(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // a reader that has gone cannot be told
}

func read(accepted []string, reply func(*moment, *filter) (any, error)) call {
	return func(r *http.Request, m *moment) (any, error) {
		query, err := parseQuery(r)
		if err != nil {
			return nil, err
		}
		f, err := m.readFilter(query, accepted)
		if err != nil {
			return nil, err
		}
		return reply(m, f)
	}
}

// list answers with one page of items under key, the total, and the offset of the next page if there is one.
func list[T, U any](key string, accepted []string, find func(*moment, *filter) []T, show func(T) U) call {
	return read(accepted, func(m *moment, f *filter) (any, error) {
		all, items, size := find(m, f), []json.RawMessage{}, 0
		for _, item := range window(f, all) {
			encoded, err := json.Marshal(show(item))
			if err != nil {
				return nil, err
			}
			size += len(encoded)
			if size > pageBytes && len(items) > 0 {
				break
			}
			items = append(items, encoded)
		}
		reply := map[string]any{key: items, "total": len(all)}
		if next := f.Offset + len(items); next < len(all) {
			reply["next_offset"] = next
		}
		return reply, nil
	})
}
