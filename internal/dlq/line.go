package dlq

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/thumper/thumper/display"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/thumper/thumper/internal/terminal"
)

const (
	maxShortString = 255
	// maxHeaderBytes is twice the default frame, since the broker adds headers to a message that fills one.
	maxHeaderBytes = 256 << 10
	// bodyChunk is how much of a body is encoded at once.
	bodyChunk = 32 << 10
	// maxEscapedBody is the largest body with control characters that is written as text. Each takes six bytes.
	maxEscapedBody = 1 << 20
	// maxLine holds RabbitMQ's largest message, 512 MiB, as base64.
	maxLine = 700 << 20
)

// line is one message in an export.
type line struct {
	Exchange        shortString    `json:"exchange"`
	RoutingKey      shortString    `json:"routing_key"`
	MessageID       shortString    `json:"message_id,omitzero"`
	CorrelationID   shortString    `json:"correlation_id,omitzero"`
	ContentType     shortString    `json:"content_type,omitzero"`
	ContentEncoding shortString    `json:"content_encoding,omitzero"`
	DeliveryMode    uint8          `json:"delivery_mode,omitzero"`
	Priority        uint8          `json:"priority,omitzero"`
	ReplyTo         shortString    `json:"reply_to,omitzero"`
	Expiration      shortString    `json:"expiration,omitzero"`
	Timestamp       *int64         `json:"timestamp,omitzero"`
	Type            shortString    `json:"type,omitzero"`
	UserID          shortString    `json:"user_id,omitzero"`
	AppID           shortString    `json:"app_id,omitzero"`
	Headers         map[string]any `json:"headers,omitempty"`
	Body            textBody       `json:"body,omitzero"`
	BodyBase64      []byte         `json:"body_base64,omitzero"`
}

// shortString is an AMQP short string: at most 255 bytes, which need not be text.
type shortString string

func (s shortString) MarshalJSONTo(out *jsontext.Encoder) error {
	return json.MarshalEncode(out, exportValue(string(s)))
}

func (s *shortString) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	var raw any
	if err := json.UnmarshalDecode(in, &raw); err != nil || raw == nil {
		return err
	}
	value, _ := importValue(raw, 0)
	text, ok := value.(string)
	if !ok || len(text) > maxShortString {
		return errors.New("it must be a string of at most 255 bytes")
	}
	*s = shortString(text)
	return nil
}

// WriteLine writes m as one line of an export.
func WriteLine(w io.Writer, m *Message) error {
	l := line{
		Exchange: shortString(m.Exchange), RoutingKey: shortString(m.RoutingKey), MessageID: shortString(m.MessageId),
		CorrelationID: shortString(m.CorrelationId), ContentType: shortString(m.ContentType), ContentEncoding: shortString(m.ContentEncoding),
		DeliveryMode: m.DeliveryMode, Priority: m.Priority, ReplyTo: shortString(m.ReplyTo), Expiration: shortString(m.Expiration),
		Type: shortString(m.Type), UserID: shortString(m.UserId), AppID: shortString(m.AppId), Headers: exportTable(m.Headers),
	}
	if !m.Timestamp.IsZero() {
		l.Timestamp = new(m.Timestamp.Unix())
	}
	start, err := encodeJSON(&l)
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

// textBody is a body that an export holds as a JSON string. It is nil if the line has none.
type textBody []byte

func (b *textBody) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	quoted, err := in.ReadValue()
	if err != nil || quoted.Kind() == 'n' {
		return err
	}
	if quoted.Kind() != '"' {
		return &json.SemanticError{}
	}
	*b, err = jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted)
	return err
}

// encodeJSON returns one line of JSON that is safe to show in a terminal.
func encodeJSON(value any) (string, error) {
	data, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return terminal.JSON(data), err
}

func decodeText(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// longestLine measures a file's lines, so that ReadLines needs one buffer only.
func longestLine(r io.Reader) (longest int, err error) {
	lines := bufio.NewReaderSize(decodeText(r), bodyChunk)
	for length := 0; longest <= maxLine; {
		chunk, err := lines.ReadSlice('\n')
		length += len(chunk)
		longest = max(longest, length)
		switch {
		case err == nil:
			length = 0
		case errors.Is(err, io.EOF):
			return longest, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return 0, err
		}
	}
	return maxLine, nil
}

// ReadLines yields the messages of an export. It ends at the first bad line,
// with an error that starts with the file's name and the line's number.
func ReadLines(r io.ReadSeeker, name string) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		longest, err := longestLine(r)
		if err == nil {
			_, err = r.Seek(0, io.SeekStart)
		}
		if err != nil {
			yield(nil, fmt.Errorf("%s: %w", name, err))
			return
		}
		freeMemoryFor(longest)
		lines := bufio.NewScanner(decodeText(r))
		lines.Buffer(make([]byte, longest+1), maxLine)
		number := 1
		for ; lines.Scan(); number++ {
			// Files that were joined have a byte order mark at the start of each part.
			text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
			if len(text) == 0 {
				continue
			}
			freeMemoryFor(len(text))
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
	if wireSize(headers) > maxHeaderBytes {
		return nil, errors.New("the headers are larger than 256 KiB, but must fit in one frame")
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
		m.Body = l.Body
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
		return fmt.Errorf("unknown field %q", display.Clip(semantic.JSONPointer.LastToken(), 60))
	case semantic.Err == nil:
		return fmt.Errorf("field %q has the wrong type", semantic.JSONPointer.LastToken())
	}
	return fmt.Errorf("field %q: %w", semantic.JSONPointer.LastToken(), semantic.Err)
}
