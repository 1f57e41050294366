package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/internal/dlq/jobs"
)

const maxBodyBytes = 16 << 10

func decodeBody(r *http.Request, into any) error {
	asUTF8 := transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator)
	body, err := io.ReadAll(transform.NewReader(r.Body, asUTF8))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return errorf(http.StatusRequestEntityTooLarge, "the body is larger than %d bytes", maxBodyBytes)
	} else if errors.Is(err, encoding.ErrInvalidUTF8) {
		return invalid("the body is not UTF-8")
	} else if err != nil {
		return invalid("cannot read the body: %v", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return jsonError(err)
	}
	if _, err := decoder.Token(); err != io.EOF {
		return invalid("the body has more data after its JSON object")
	}
	return nil
}

func jsonError(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return invalid("%s cannot be a JSON %s; it takes %s", wrong.Field, wrong.Value, wrong.Type)
	}
	return invalid("the body is not the JSON object that this call takes: %s", strings.TrimPrefix(err.Error(), "json: "))
}

func sendJSON(w http.ResponseWriter, status int, reply any) {
	body, err := json.Marshal(reply)
	if err != nil {
		sendError(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // it fails only if the client has disconnected
}

func sendError(w http.ResponseWriter, err error) {
	status := StatusCode(err)
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	sendJSON(w, status, wire.Error{Message: err.Error()})
}

// StatusCode returns the HTTP status of any error.
func StatusCode(err error) int {
	known, ok := errors.AsType[*wire.Error](err)
	switch {
	case ok:
		return known.Status
	case errors.Is(err, silence.ErrNotFound), errors.Is(err, history.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, silence.ErrInvalid), errors.Is(err, jobs.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, jobs.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, jobs.ErrOff):
		return http.StatusForbidden
	case errors.Is(err, jobs.ErrBusy):
		return http.StatusConflict
	}
	return http.StatusServiceUnavailable
}

func errorf(status int, format string, args ...any) error {
	return &wire.Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return errorf(http.StatusBadRequest, format, args...) }
