package jsonl

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/dlq/wire"
)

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

// ErrCutShort means that a file ends in the middle of a line, as it can if its writer was killed.
var ErrCutShort = errors.New("the last line is cut short")

// isCutShort reports whether text is the start of a JSON object, without its end.
func isCutShort(text []byte) bool {
	return text[0] == '{' && errors.Is(jsontext.NewDecoder(bytes.NewBuffer(text)).SkipValue(), io.ErrUnexpectedEOF)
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
		wire.FreeMemoryFor(longest)
		lines := bufio.NewScanner(decodeText(r))
		lines.Buffer(make([]byte, longest+1), maxLine)
		var hasNewline bool
		lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
			advance, token, err := bufio.ScanLines(data, atEOF)
			hasNewline = advance > 0 && data[advance-1] == '\n'
			return advance, token, err
		})
		number := 1
		for ; lines.Scan(); number++ {
			// Files that were joined have a byte order mark at the start of each part.
			text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
			if len(text) == 0 {
				continue
			}
			wire.FreeMemoryFor(len(text))
			m, err := parseLine(text)
			if err != nil && !hasNewline && lines.Err() == nil && isCutShort(text) {
				err = ErrCutShort
			}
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
	if wire.ValueSize(headers) > maxHeaderBytes {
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
		return fmt.Errorf("unknown field %q", display.Clip(semantic.JSONPointer.LastToken(), maxShownName))
	case semantic.Err == nil:
		return fmt.Errorf("field %q has the wrong type", semantic.JSONPointer.LastToken())
	}
	return fmt.Errorf("field %q: %w", semantic.JSONPointer.LastToken(), semantic.Err)
}
