package dlq

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/thumper/thumper/internal/terminal"
	"github.com/thumper/thumper/model"
)

const (
	mostShortString = 255
	mostHeaderBytes = 128 << 10
	// mostLine holds RabbitMQ's largest message, 512 MiB, as base64.
	mostLine = 700 << 20
)

// line is one message in an export.
type line struct {
	Exchange        short          `json:"exchange"`
	RoutingKey      short          `json:"routing_key"`
	MessageID       short          `json:"message_id,omitzero"`
	CorrelationID   short          `json:"correlation_id,omitzero"`
	ContentType     short          `json:"content_type,omitzero"`
	ContentEncoding short          `json:"content_encoding,omitzero"`
	DeliveryMode    uint8          `json:"delivery_mode,omitzero"`
	Priority        uint8          `json:"priority,omitzero"`
	ReplyTo         short          `json:"reply_to,omitzero"`
	Expiration      short          `json:"expiration,omitzero"`
	Timestamp       *int64         `json:"timestamp,omitzero"`
	Type            short          `json:"type,omitzero"`
	UserID          short          `json:"user_id,omitzero"`
	AppID           short          `json:"app_id,omitzero"`
	Headers         map[string]any `json:"headers,omitempty"`
	Body            *string        `json:"body,omitzero"`
	BodyBase64      []byte         `json:"body_base64,omitzero"`
}

// short is an AMQP short string: at most 255 bytes, which need not be text.
type short string

func (s short) MarshalJSONTo(out *jsontext.Encoder) error {
	return json.MarshalEncode(out, exportValue(string(s)))
}

func (s *short) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	var raw any
	if err := json.UnmarshalDecode(in, &raw); err != nil || raw == nil {
		return err
	}
	value, _ := importValue(raw, 0)
	text, ok := value.(string)
	if !ok || len(text) > mostShortString {
		return errors.New("it must be a string of at most 255 bytes")
	}
	*s = short(text)
	return nil
}

// WriteLine writes m as one line of an export.
func WriteLine(w io.Writer, m *Message) error {
	l := line{
		Exchange: short(m.Exchange), RoutingKey: short(m.RoutingKey), MessageID: short(m.MessageId),
		CorrelationID: short(m.CorrelationId), ContentType: short(m.ContentType), ContentEncoding: short(m.ContentEncoding),
		DeliveryMode: m.DeliveryMode, Priority: m.Priority, ReplyTo: short(m.ReplyTo), Expiration: short(m.Expiration),
		Type: short(m.Type), UserID: short(m.UserId), AppID: short(m.AppId), Headers: exportTable(m.Headers),
	}
	if !m.Timestamp.IsZero() {
		l.Timestamp = new(m.Timestamp.Unix())
	}
	if utf8.Valid(m.Body) {
		l.Body = new(string(m.Body))
	} else {
		l.BodyBase64 = m.Body
	}
	return writeJSON(w, &l)
}

// writeJSON writes one line of JSON that is safe to show in a terminal.
func writeJSON(w io.Writer, value any) error {
	data, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = io.WriteString(w, terminal.JSON(data)+"\n")
	}
	return err
}

// ReadLines yields the messages of an export. It ends at the first bad line,
// with an error that starts with the file's name and the line's number.
func ReadLines(r io.Reader, name string) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
		lines.Buffer(make([]byte, 64<<10), mostLine)
		number := 1
		for ; lines.Scan(); number++ {
			// Files that were joined have a byte order mark at the start of each part.
			text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
			if len(text) == 0 {
				continue
			}
			m, err := parseLine(text)
			if err != nil {
				yield(nil, fmt.Errorf("%s:%d: %w", name, number, err))
				return
			}
			if !yield(m, nil) {
				return
			}
		}
		if err := lines.Err(); err != nil {
			yield(nil, fmt.Errorf("%s:%d: %w", name, number, err))
		}
	}
}

func parseLine(text []byte) (*Message, error) {
	var l line
	if err := json.Unmarshal(text, &l, json.RejectUnknownMembers(true)); err != nil {
		return nil, lineError(err)
	}
	if (l.Body == nil) == (l.BodyBase64 == nil) {
		return nil, errors.New(`a message needs either "body" or "body_base64"`)
	}
	if _, err := strconv.ParseUint(string(l.Expiration), 10, 32); err != nil && l.Expiration != "" {
		return nil, errors.New(`"expiration" must be a number of milliseconds, in quotes`)
	}
	headers, err := importTable(l.Headers, 0)
	if err != nil {
		return nil, err
	}
	if wireSize(headers) > mostHeaderBytes {
		return nil, errors.New("the headers are larger than 128 KiB, but must fit in one frame")
	}
	m := &Message{Exchange: string(l.Exchange), RoutingKey: string(l.RoutingKey), Publishing: amqp.Publishing{
		Headers: headers, ContentType: string(l.ContentType), ContentEncoding: string(l.ContentEncoding),
		DeliveryMode: l.DeliveryMode, Priority: l.Priority, CorrelationId: string(l.CorrelationID),
		ReplyTo: string(l.ReplyTo), Expiration: string(l.Expiration), MessageId: string(l.MessageID),
		Type: string(l.Type), UserId: string(l.UserID), AppId: string(l.AppID), Body: l.BodyBase64,
	}}
	if l.Timestamp != nil {
		m.Timestamp = time.Unix(*l.Timestamp, 0)
	}
	if l.Body != nil {
		m.Body = []byte(*l.Body)
	}
	return m, nil
}

// lineError says what is wrong without quoting the line, which holds a body.
func lineError(err error) error {
	const form = "an export has one JSON object on each line, in UTF-8"
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("at byte %d: %w; %s", syntax.ByteOffset+1, syntax.Err, form)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok || semantic.JSONPointer == "":
		return errors.New("this is not a message; " + form)
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("unknown field %q", model.Clip(semantic.JSONPointer.LastToken(), 60))
	case semantic.Err == nil:
		return fmt.Errorf("field %q has the wrong type", semantic.JSONPointer.LastToken())
	}
	return fmt.Errorf("field %q: %w", semantic.JSONPointer.LastToken(), semantic.Err)
}
