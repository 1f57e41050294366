package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/thumper/thumper/model"
)

// Limits on what a caller sends.
const (
	maxBody    = 16 << 10
	maxReason  = 500
	maxName    = 100
	maxMatches = 20
)

// Silenced is a new silence, with the number of present findings that it matches.
type Silenced struct {
	Silence model.Silence `json:"silence"`
	Matches int           `json:"matches"`
}

type acknowledgement struct {
	Subject string `json:"subject"`
	By      string `json:"by,omitempty"`
}

func decode(r *http.Request, into any) error {
	body, err := io.ReadAll(transform.NewReader(r.Body, transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator)))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refuse(http.StatusRequestEntityTooLarge, "the body is larger than %d bytes", maxBody)
	} else if errors.Is(err, encoding.ErrInvalidUTF8) {
		return invalid("the body is not UTF-8")
	} else if err != nil {
		return invalid("cannot read the body: %v", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return invalid("%s cannot be a JSON %s; it takes %s", wrong.Field, wrong.Value, wrong.Type)
	} else if err != nil {
		return invalid("the body is not the JSON object that this call takes: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if _, err := decoder.Token(); err != io.EOF {
		return invalid("the body goes on after its JSON object")
	}
	return nil
}

func signature(by string, c caller) (string, error) {
	if utf8.RuneCountInString(by) > maxName {
		return "", invalid("by is longer than %d characters", maxName)
	}
	return cmp.Or(strings.TrimSpace(by), c.owner, "api"), nil
}

func (s *server) addSilence(r *http.Request, m *moment) (any, error) {
	c, err := m.authorize(r)
	if err != nil {
		return nil, err
	}
	var request SilenceRequest
	if err := decode(r, &request); err != nil {
		return nil, err
	}
	silence, err := m.silenceFor(request, c)
	if err != nil {
		return nil, err
	}
	if silence, err = s.Desk.Silence(silence); err != nil {
		return nil, err
	}
	return Silenced{Silence: silence, Matches: m.matches(silence.Selector)}, nil
}

func (m *moment) matches(selector model.Selector) (n int) {
	for _, t := range m.findings(&filter{}) {
		if selector.Match(&t.Finding) {
			n++
		}
	}
	return n
}

func (s *server) removeSilence(r *http.Request, m *moment) (any, error) {
	c, err := m.authorize(r)
	if err != nil {
		return nil, err
	}
	id := r.PathValue("id")
	i := slices.IndexFunc(m.notifier.Silences, func(s model.Silence) bool { return s.ID == id })
	if i < 0 {
		return nil, refuse(http.StatusNotFound, "no silence has the ID %q; it may have ended", id)
	}
	silence := m.notifier.Silences[i]
	owners := silence.Owners
	if incident := m.incident(silence.Subject); len(owners) == 0 && incident != nil {
		owners = incident.Owners
	}
	if !c.alone(owners) {
		return nil, refuse(http.StatusForbidden, "this token removes only silences that cover nobody but %s", c.owner)
	}
	return nil, s.Desk.Unsilence(id)
}

func (s *server) acknowledge(r *http.Request, m *moment) (any, error) {
	c, err := m.authorize(r)
	if err != nil {
		return nil, err
	}
	var request acknowledgement
	if err := decode(r, &request); err != nil {
		return nil, err
	}
	by, err := signature(request.By, c)
	switch incident := m.incident(request.Subject); {
	case err != nil:
		return nil, err
	case request.Subject == "":
		return nil, invalid("subject is required: the key of an open incident")
	case incident == nil:
		return nil, refuse(http.StatusNotFound, "no incident %q is open", request.Subject)
	case !c.among(incident.Owners):
		return nil, refuse(http.StatusForbidden, "this token acknowledges only the incidents of %s", c.owner)
	}
	return nil, s.Desk.Acknowledge(request.Subject, by)
}
