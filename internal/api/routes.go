package api

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/internal/dlq/jobs"
	"github.com/thumper/thumper/model"
)

// maxPageBytes ends a page early, so that a reply stays under 300 KB however large its items are.
const maxPageBytes = 200 << 10

// call answers one request with a value to send as JSON, or with nil for no content.
type call func(*http.Request, *View) (any, error)

// route holds the calls of one path, by method.
type route map[string]call

// Handler serves the paths under /api/.
func (s *Server) Handler() http.Handler {
	status := func(v *View, f *Filter) (wire.Status, error) { return v.Status(f.Owner), nil }
	queues := func(v *View, f *Filter) []*Row { return f.Select(v.Rows()) }
	routes := map[string]route{
		"status":             {"GET": get([]string{"owner"}, status)},
		"queue":              {"GET": get(QueueKeyParams, (*View).QueueDetail)},
		"queues":             {"GET": listAs("queues", QueueParams, queues, (*Row).Queue)},
		"incidents":          {"GET": listAs("incidents", FindingParams, (*View).Incidents, wire.NewIncident)},
		"findings":           {"GET": list("findings", FindingParams, (*View).Findings)},
		"audit":              {"GET": listAs("findings", FindingParams, (*View).Audit, newAuditFinding)},
		"nodes":              {"GET": list("nodes", ClusterParams, (*View).Nodes)},
		"sources":            {"GET": list("sources", ClusterParams, (*View).Sources)},
		"receivers":          {"GET": list("receivers", OwnerParams, (*View).ReceiverTotals)},
		"notifications":      {"GET": get(OwnerParams, notifications)},
		"history":            {"GET": get(HistoryParams, historyPage)},
		"history/{id}":       {"GET": timeline},
		"report":             {"GET": get(ReportParams, (*View).Report)},
		"silences":           {"GET": list("silences", OwnerParams, (*View).Silences), "POST": authorized(s.addSilence)},
		"silences/{id}":      {"DELETE": authorized(s.removeSilence)},
		"acknowledge":        {"POST": authorized(s.acknowledge)},
		"session":            {"POST": s.signIn, "DELETE": s.signOut},
		"actions":            {"GET": get(ActionParams, actions)},
		"dlq":                {"GET": refuseWrongToken(get(DLQParams, s.listDLQs))},
		"dlq/jobs/{id}":      {"DELETE": authorized(s.stopJob)},
		"dlq/discarded/{id}": {"GET": authorized(s.savedFile)},
	}
	for _, verb := range jobs.Verbs {
		routes["dlq/"+string(verb)] = route{"POST": s.runJob(verb)}
	}
	mux := http.NewServeMux()
	for path, route := range routes {
		mux.HandleFunc(wire.Root+path, func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, route) })
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		paths := strings.Join(slices.Sorted(maps.Keys(routes)), ", ")
		sendError(w, errorf(http.StatusNotFound, "no such call; %s has: %s", wire.Root, paths))
	})
	return Middleware(mux)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, route route) {
	handle := route[r.Method]
	if r.Method == http.MethodHead {
		handle = route[http.MethodGet]
	}
	if handle == nil {
		allowed := strings.Join(slices.Sorted(maps.Keys(route)), ", ")
		w.Header().Set("Allow", allowed)
		sendError(w, errorf(http.StatusMethodNotAllowed, "this call takes %s", allowed))
		return
	}
	if !strings.HasPrefix(r.URL.Path, wire.Root+"dlq/") { // a job has limits of its own
		r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	}
	var reply any
	v := s.View(r)
	err := v.checkOrigin(r)
	if err == nil {
		reply, err = handle(r, v)
	}
	if err == nil {
		err = sendReply(w, reply)
	}
	if err != nil {
		sendError(w, err)
	}
}

func sendReply(w http.ResponseWriter, reply any) error {
	switch reply := reply.(type) {
	case nil:
		w.WriteHeader(http.StatusNoContent)
	case stream:
		return reply(w)
	case withCookie:
		http.SetCookie(w, reply.cookie)
		sendJSON(w, http.StatusOK, reply.reply)
	default:
		sendJSON(w, http.StatusOK, reply)
	}
	return nil
}

// get makes a call that reads with a filter.
func get[T any](params []string, read func(*View, *Filter) (T, error)) call {
	return func(r *http.Request, v *View) (any, error) {
		query, err := ParseQuery(r)
		if err != nil {
			return nil, err
		}
		f, err := v.ParseFilter(query, params)
		if err != nil {
			return nil, err
		}
		return read(v, f)
	}
}

// list makes a call that returns one page of items under key, the total, and the offset of the next page, if any.
func list[T any](key string, params []string, find func(*View, *Filter) []T) call {
	return listAs(key, params, find, func(item T) T { return item })
}

// listAs is list for items that need converting. It converts only those on the page.
func listAs[T, U any](key string, params []string, find func(*View, *Filter) []T, convert func(T) U) call {
	return get(params, func(v *View, f *Filter) (map[string]any, error) { return pageOf(key, find(v, f), f, convert) })
}

func notifications(v *View, f *Filter) (map[string]any, error) {
	all, err := v.Notifications(f)
	if err != nil {
		return nil, err
	}
	return pageOf("notifications", all, f, func(n model.Notification) model.Notification { return n })
}

func pageOf[T, U any](key string, all []T, f *Filter, convert func(T) U) (map[string]any, error) {
	items, err := encodePage(all[min(f.Offset, len(all)):min(f.Offset+f.Limit, len(all))], convert)
	if err != nil {
		return nil, err
	}
	reply := map[string]any{key: items, "total": len(all)}
	if next := f.Offset + len(items); next < len(all) {
		reply["next_offset"] = next
	}
	return reply, nil
}

// encodePage encodes the first items that fit in maxPageBytes, and at least one.
func encodePage[T, U any](all []T, convert func(T) U) ([]json.RawMessage, error) {
	items, size := []json.RawMessage{}, 0
	for _, item := range all {
		encoded, err := json.Marshal(convert(item))
		if err != nil {
			return nil, err
		}
		size += len(encoded)
		if size > maxPageBytes && len(items) > 0 {
			break
		}
		items = append(items, encoded)
	}
	return items, nil
}
