package management

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/thumper/thumper/model"
)

const (
	// maxEntryBytes bounds one entry of a list, and a reply that is one object.
	maxEntryBytes = 4 << 20
	// maxEntries bounds a list. Each queue has two bindings or more.
	maxEntries = 1_000_000
	// maxCount is where float64, and so Prometheus, stops being exact. No real count is that large.
	maxCount = 1 << 53
)

var (
	errTooLarge  = new(http.MaxBytesError)
	errNotObject = errors.New("it has another value in place of an object")
	// errSkip drops one entry of a list.
	errSkip = errors.New("skipped")
)

// anySyntax accepts what brokers really send: some repeat a key, and names can be any bytes.
var anySyntax = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// With tolerant, a value of the wrong type, such as [] for an empty object, leaves its field empty,
// and decoding continues. A field whose zero value means something must therefore be a model.Maybe.
var tolerant = json.JoinOptions(anySyntax, jsonv1.ReportErrorsWithLegacySemantics(true),
	json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFunc(decodeCount), json.UnmarshalFromFunc(decodeText))))

func decodeCount(raw []byte, count *model.Count) error {
	*count = parseCount(raw)
	return nil
}

// decodeText does what Maybe's own method does, with far fewer allocations.
func decodeText(in *jsontext.Decoder, text *model.Maybe[string]) error {
	text.Known = in.PeekKind() == '"'
	if !text.Known {
		return in.SkipValue()
	}
	return json.UnmarshalDecode(in, &text.Value)
}

// limitedReader fails after left bytes. The decoder holds a whole value in memory, so left is reset for each entry.
type limitedReader struct {
	body io.Reader
	left int
}

func (r *limitedReader) Read(p []byte) (int, error) {
	if r.left <= 0 {
		return 0, errTooLarge
	}
	n, err := r.body.Read(p)
	r.left -= n
	return n, err
}

// eachEntry calls read, which must consume one value, for each entry of a JSON list.
// It succeeds only if the list is complete and nothing follows it.
func eachEntry(body io.Reader, limit int, read func(*jsontext.Decoder) error) error {
	limited := &limitedReader{body: body, left: maxEntryBytes}
	in := jsontext.NewDecoder(limited, tolerant)
	if token, err := in.ReadToken(); token.Kind() != '[' {
		return cmp.Or(err, errors.New("it is not a list"))
	}
	for n := 0; in.PeekKind() != ']'; n++ {
		if n == limit {
			return errTooLarge
		}
		limited.left = maxEntryBytes
		if err := read(in); err != nil {
			return err
		}
	}
	if _, err := in.ReadToken(); err != nil {
		return err
	}
	return expectEnd(in)
}

func expectEnd(in *jsontext.Decoder) error {
	if _, err := in.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.Join(errors.New("there is text after the JSON"), err)
	}
	return nil
}

// eachField calls read, which must consume the value, for each key of an object.
// The key is valid only until the decoder is used again.
func eachField(in *jsontext.Decoder, read func(key []byte) error) error {
	if token, err := in.ReadToken(); token.Kind() != '{' {
		return cmp.Or(err, errNotObject)
	}
	for in.PeekKind() != '}' {
		key, err := in.ReadValue()
		if err != nil {
			return err
		}
		if err := read(key[1 : len(key)-1]); err != nil {
			return err
		}
	}
	_, err := in.ReadToken()
	return err
}

// decodeEntry reads one object. Older brokers write an empty one as [].
func decodeEntry[T any](in *jsontext.Decoder) (entry T, err error) {
	if kind := in.PeekKind(); kind != '{' && kind != '[' {
		return entry, cmp.Or(in.SkipValue(), errNotObject)
	}
	err = json.UnmarshalDecode(in, &entry)
	if _, wrongType := errors.AsType[*jsonv1.UnmarshalTypeError](err); wrongType {
		err = nil
	}
	return entry, err
}

// listOf returns a decoder for a list of T, which keeps what convert makes of
// each entry. convert drops an entry by returning errSkip.
func listOf[T, R any](convert func(T) (R, error)) func(io.Reader) ([]R, error) {
	return func(body io.Reader) (list []R, err error) {
		err = eachEntry(body, maxEntries, func(in *jsontext.Decoder) error {
			entry, err := decodeEntry[T](in)
			if err != nil {
				return err
			}
			result, err := convert(entry)
			if errors.Is(err, errSkip) {
				return nil
			}
			list = append(list, result)
			return err
		})
		return list, err
	}
}

// decodeObject reads a reply that is one object.
func decodeObject[T any](body io.Reader) (object T, err error) {
	in := jsontext.NewDecoder(&limitedReader{body: body, left: maxEntryBytes}, tolerant)
	if in.PeekKind() != '{' {
		return object, cmp.Or(in.SkipValue(), errNotObject)
	}
	if object, err = decodeEntry[T](in); err != nil {
		return object, err
	}
	return object, expectEnd(in)
}

// missing is the error for an entry that cannot be identified. Skipping it would look like a deletion.
func missing(what, fields string) error { return fmt.Errorf("%s has no usable %s", what, fields) }

// parseCount reads a whole number from 0 to maxCount. Anything else is unknown.
func parseCount(raw []byte) model.Count {
	var n int64
	for _, digit := range raw {
		n = 10*n + int64(digit-'0')
		if digit < '0' || digit > '9' || n > maxCount {
			return model.Count{}
		}
	}
	return model.Count{Value: n, Known: len(raw) > 0}
}

// NilIfEmpty saves memory, because most tables are empty.
func NilIfEmpty(table model.Table) model.Table {
	if len(table) == 0 {
		return nil
	}
	return table
}
