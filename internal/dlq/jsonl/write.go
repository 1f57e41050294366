// Package jsonl writes and reads exports: one message on each line, as JSON, with every property and header type.
package jsonl

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/internal/terminal"
)

const (
	// MaxShortString is the longest name or property that AMQP allows.
	MaxShortString = 255
	// maxHeaderBytes is twice the default frame, since the broker adds headers to a message that fills one.
	maxHeaderBytes = 256 << 10
	// bodyChunk is how much of a body is encoded at once.
	bodyChunk = 32 << 10
	// maxEscapedBody is the largest body with control characters that is written as text. Each takes six bytes.
	maxEscapedBody = 1 << 20
	// maxLine holds RabbitMQ's largest message, 512 MiB, as base64.
	maxLine = 700 << 20
)

// Message is what one line holds.
type Message struct {
	Exchange   string
	RoutingKey string
	amqp.Publishing
}

// line is one message in an export.
type line struct {
	Exchange        ShortString    `json:"exchange"`
	RoutingKey      ShortString    `json:"routing_key"`
	MessageID       ShortString    `json:"message_id,omitzero"`
	CorrelationID   ShortString    `json:"correlation_id,omitzero"`
	ContentType     ShortString    `json:"content_type,omitzero"`
	ContentEncoding ShortString    `json:"content_encoding,omitzero"`
	DeliveryMode    uint8          `json:"delivery_mode,omitzero"`
	Priority        uint8          `json:"priority,omitzero"`
	ReplyTo         ShortString    `json:"reply_to,omitzero"`
	Expiration      ShortString    `json:"expiration,omitzero"`
	Timestamp       *int64         `json:"timestamp,omitzero"`
	Type            ShortString    `json:"type,omitzero"`
	UserID          ShortString    `json:"user_id,omitzero"`
	AppID           ShortString    `json:"app_id,omitzero"`
	Headers         map[string]any `json:"headers,omitempty"`
	Body            textBody       `json:"body,omitzero"`
	BodyBase64      []byte         `json:"body_base64,omitzero"`
}

// ShortString is an AMQP short string: at most 255 bytes, which need not be text.
type ShortString string

func (s ShortString) MarshalJSONTo(out *jsontext.Encoder) error {
	return json.MarshalEncode(out, exportValue(string(s)))
}

func (s *ShortString) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	var raw any
	if err := json.UnmarshalDecode(in, &raw); err != nil || raw == nil {
		return err
	}
	value, _ := importValue(raw, 0)
	text, ok := value.(string)
	if !ok || len(text) > MaxShortString {
		return errors.New("it must be a string of at most 255 bytes")
	}
	*s = ShortString(text)
	return nil
}

// WriteLine writes m as one line of an export.
func WriteLine(w io.Writer, m *Message) error {
	l := line{
		Exchange: ShortString(m.Exchange), RoutingKey: ShortString(m.RoutingKey), MessageID: ShortString(m.MessageId),
		ContentType: ShortString(m.ContentType), ContentEncoding: ShortString(m.ContentEncoding),
		CorrelationID: ShortString(m.CorrelationId), DeliveryMode: m.DeliveryMode, Priority: m.Priority,
		ReplyTo: ShortString(m.ReplyTo), Expiration: ShortString(m.Expiration), Type: ShortString(m.Type),
		UserID: ShortString(m.UserId), AppID: ShortString(m.AppId), Headers: exportTable(m.Headers),
	}
	if !m.Timestamp.IsZero() {
		l.Timestamp = new(m.Timestamp.Unix())
	}
	start, err := Encode(&l)
	if err != nil {
		return err
	}
	// The body is encoded in chunks, so that it is in memory only once.
	out := bufio.NewWriter(w) // it keeps the first error for Flush
	out.WriteString(strings.TrimSuffix(start, "}"))
	if isText(m.Body) {
		out.WriteString(`,"body":"`)
		writeEscaped(out, m.Body)
	} else {
		out.WriteString(`,"body_base64":"`)
		encoder := base64.NewEncoder(b64, out)
		_, _ = encoder.Write(m.Body)
		_ = encoder.Close()
	}
	out.WriteString("\"}\n")
	return out.Flush()
}

func isText(body []byte) bool {
	control := func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' }
	return utf8.Valid(body) && (len(body) <= maxEscapedBody || !bytes.ContainsFunc(body, control))
}

// writeEscaped writes valid UTF-8 as the inside of a JSON string.
func writeEscaped(out *bufio.Writer, text []byte) {
	var quoted []byte
	for len(text) > 0 {
		end := min(bodyChunk, len(text))
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end++
		}
		quoted, _ = jsontext.AppendQuote(quoted[:0], text[:end]) // it fails only on invalid UTF-8
		out.WriteString(terminal.JSON(quoted[1 : len(quoted)-1]))
		text = text[end:]
	}
}

// Encode returns one line of JSON that is safe to show in a terminal.
func Encode(value any) (string, error) {
	data, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return terminal.JSON(data), err
}
