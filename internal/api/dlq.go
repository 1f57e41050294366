package api

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/internal/dlq/jobs"
	"github.com/thumper/thumper/model"
)

const (
	// maxJobBytes has room for the largest preview.
	maxJobBytes   = 12 << 20
	uploadTimeout = 30 * time.Minute
	maxActions    = 200
)

// The query parameters of the lists about dead letters.
var (
	DLQParams    = strings.Fields("cluster vhost offset limit")
	ActionParams = strings.Fields("owner cluster vhost name offset limit")
)

func (c Caller) forJob(by string) jobs.Caller {
	via := "api"
	if c.SignedIn() {
		via = "page"
	}
	return jobs.Caller{Owner: c.Owner, By: c.author(by), Via: via}
}

// listDLQs needs no token, because the list of queues shows the same. With one, it lists only the caller's.
func (s *Server) listDLQs(v *View, f *Filter) (map[string]any, error) {
	found, unseen := s.Jobs.List(v.Now, cmp.Or(v.Caller, &Caller{}).forJob(""), f.Cluster, f.Vhost)
	reply, err := pageOf("queues", found, f, func(q jobs.Found) dlq.Listed { return q.Listed(v.Now) })
	if err == nil {
		reply["unseen"] = unseen
	}
	return reply, err
}

// ActionOwners returns whose tokens may act on the queue's dead letters, besides
// the top-level token. It is empty if the queue is no DLQ, or the actions are off.
func (v *View) ActionOwners(cluster string, id model.QueueID) []string {
	c, err := v.Config.Cluster(cluster)
	if err != nil || c.Tools.Username == "" {
		return nil
	}
	if inventory := model.InventoryOf(v.Reports, c.Name); inventory != nil {
		if p := inventory.Profile(id); p != nil && dlq.HoldsDeadLetters(p) {
			return dlq.Owners(inventory, p)
		}
	}
	return nil
}

// Actions returns the newest actions on dead letters first.
func (v *View) Actions(f *Filter) ([]history.Action, error) {
	ctx, cancel := context.WithTimeout(v.ctx, lookupTimeout)
	defer cancel()
	return v.history.Actions(ctx, maxActions, func(a *history.Action) bool {
		return matches(f.Owner, a.Owner) && matches(f.Cluster, a.Cluster) && matches(f.Vhost, a.Vhost) &&
			matches(f.Name, a.Queue)
	})
}

func actions(v *View, f *Filter) (map[string]any, error) {
	all, err := v.Actions(f)
	if err != nil {
		return nil, err
	}
	return pageOf("actions", all, f, func(a history.Action) history.Action { return a })
}

func (s *Server) stopJob(r *http.Request, _ *View, c Caller) (any, error) {
	return nil, s.Jobs.Stop(c.forJob(""), r.PathValue("id"))
}

// stream is a reply that writes itself. If it returns an error, it has written nothing.
type stream func(http.ResponseWriter) error

func (s *Server) savedFile(r *http.Request, _ *View, c Caller) (any, error) {
	id := r.PathValue("id")
	file, err := s.Jobs.OpenSaved(c.forJob(""), id)
	if err != nil {
		return nil, err
	}
	return stream(func(w http.ResponseWriter) error {
		defer file.Close()
		disposition := mime.FormatMediaType("attachment", map[string]string{"filename": "discarded-" + id + ".jsonl"})
		if copyWholeLines(newStreamWriter(w, disposition), file) != nil {
			panic(http.ErrAbortHandler) // a part of the file must not look like all of it
		}
		return nil
	}), nil
}

// copyWholeLines leaves out a last line that a kill has cut short. That message is still in the queue.
func copyWholeLines(to io.Writer, from io.Reader) error {
	in, out := bufio.NewReader(from), bufio.NewWriterSize(to, 64<<10)
	for {
		line, err := in.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return out.Flush()
		}
		if err == nil {
			_, err = out.Write(line)
		}
		if err != nil {
			return err
		}
	}
}

// runJob answers with a line for each event.
func (s *Server) runJob(verb jobs.Verb) call {
	return authorized(func(r *http.Request, _ *View, c Caller) (any, error) {
		return stream(func(w http.ResponseWriter) error {
			// The file of a replay is still arriving when the first event is sent.
			control := http.NewResponseController(w)
			_, _ = control.EnableFullDuplex(), control.SetReadDeadline(time.Now().Add(uploadTimeout)) // optional
			request, err := readJob(r.Body)
			if err != nil {
				return err
			}
			events := newEventWriter(w)
			defer events.close()
			return s.Jobs.Run(r.Context(), c.forJob(request.By), verb, request, events.send)
		}), nil
	})
}

// readJob reads a request. If that names a file to replay, the rest of the body after the request's line is the file.
func readJob(body io.Reader) (request jobs.Request, err error) {
	limited := &io.LimitedReader{R: body, N: maxJobBytes}
	decoder := json.NewDecoder(limited)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil && limited.N == 0 {
		return request, errorf(http.StatusRequestEntityTooLarge, "the request is larger than %d bytes", maxJobBytes)
	} else if err != nil {
		return request, jsonError(err)
	}
	if request.From == "" {
		if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
			return request, invalid("the body has more data after its JSON object")
		}
		return request, silence.ValidateAuthor(request.By)
	}
	rest := bufio.NewReader(io.MultiReader(decoder.Buffered(), body))
	if end, err := rest.ReadSlice('\n'); err != nil || strings.TrimSpace(string(end)) != "" {
		return request, invalid("with from, the file must follow on the line after the request")
	}
	request.File = rest
	return request, silence.ValidateAuthor(request.By)
}
