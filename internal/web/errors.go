package web

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/thumper/thumper/alerts/silence"
)

// Error is a request's refusal, as the API sends it and the client returns it.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

func refuse(status int, format string, args ...any) error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return refuse(http.StatusBadRequest, format, args...) }

// refusal gives any error its HTTP status.
func refusal(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	status := http.StatusServiceUnavailable
	switch {
	case errors.Is(err, silence.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, silence.ErrInvalid):
		status = http.StatusBadRequest
	}
	return &Error{Status: status, Message: err.Error()}
}
