package collector

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/thumper/thumper/model"
)

const (
	// mostEntryBytes bounds one entry of a list, and a reply that is one object.
	mostEntryBytes = 4 << 20
	// mostEntries bounds a list. Each queue has two bindings or more.
	mostEntries = 1_000_000
	// largestCount is where float64, and so Prometheus, stops being exact. No real count gets there.
	largestCount = 1 << 53
)

var (
	errTooLarge = errors.New("too large")
	// errSkip drops one entry of a list.
	errSkip = errors.New("skipped")
)

// tolerant reads what brokers really send: some repeat a key, and names can be any bytes.
var tolerant = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// metered fails once its allowance is used up. The decoder holds a whole value
// in memory, so a list is given a new allowance for each entry.
type metered struct {
	body io.Reader
	left int
}

func (m *metered) Read(p []byte) (int, error) {
	if m.left <= 0 {
		return 0, errTooLarge
	}
	n, err := m.body.Read(p)
	m.left -= n
	return n, err
}

// eachEntry calls read, which must consume one value, for each entry of a JSON list.
// It succeeds only if the list is whole and nothing follows it.
func eachEntry(body io.Reader, most int, read func(*jsontext.Decoder) error) error {
	meter := &metered{body: body, left: mostEntryBytes}
	in := jsontext.NewDecoder(meter, tolerant)
	if err := expect(in, '[', "it is not a list"); err != nil {
		return err
	}
	for n := 0; in.PeekKind() != ']'; n++ {
		if n == most {
			return errTooLarge
		}
		meter.left = mostEntryBytes
		if err := read(in); err != nil {
			return err
		}
	}
	if _, err := in.ReadToken(); err != nil {
		return err
	}
	if _, err := in.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.Join(errors.New("the list is not the end of it"), err)
	}
	return nil
}

func expect(in *jsontext.Decoder, kind jsontext.Kind, otherwise string) error {
	token, err := in.ReadToken()
	if err == nil && token.Kind() != kind {
		return errors.New(otherwise)
	}
	return err
}

func decodeList[T, R any](body io.Reader, convert func(T) (R, error)) ([]R, error) {
	var list []R
	err := eachEntry(body, mostEntries, func(in *jsontext.Decoder) error {
		var entry T
		if err := json.UnmarshalDecode(in, &entry); err != nil {
			return err
		}
		result, err := convert(entry)
		if err == nil {
			list = append(list, result)
		} else if !errors.Is(err, errSkip) {
			return err
		}
		return nil
	})
	return list, err
}

func decodeObject[T any](body io.Reader) (T, error) {
	var object field[T]
	err := json.UnmarshalRead(&metered{body: body, left: mostEntryBytes}, &object, tolerant)
	if err == nil && !object.known {
		err = errors.New("it is not an object")
	}
	return object.value, err
}

// lacks is the error for an entry that cannot be told from others. Skipping it would look like a deletion.
func lacks(what, fields string) error { return fmt.Errorf("%s has no usable %s", what, fields) }

// field is a part of a reply that may be missing or of another type than T.
type field[T any] struct {
	value T
	known bool
	// odd means that it was there, but was not a T.
	odd bool
}

// UnmarshalJSONFrom fails only if the JSON itself is broken.
func (f *field[T]) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	raw, err := in.ReadValue()
	if err != nil {
		return err
	}
	*f = field[T]{}
	if raw.Kind() == 'n' || json.Unmarshal(raw, &f.value, tolerant) != nil {
		*f = field[T]{odd: true}
	} else {
		f.known = true
	}
	return nil
}

func maybe[T comparable](f field[T]) model.Maybe[T] {
	return model.Maybe[T]{Value: f.value, Known: f.known}
}

// count is a number in a reply that may be missing or odd.
type count struct {
	model.Count
	odd bool
}

// UnmarshalJSONFrom fails only if the JSON itself is broken.
func (c *count) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	raw, err := in.ReadValue()
	c.Count = parseCount(raw)
	c.odd = !c.Known
	return err
}

// orZero is for counters, which the broker leaves out until they first move.
func (c count) orZero() model.Count { return model.Count{Value: c.Value, Known: !c.odd} }

// parseCount reads a whole number from 0 to largestCount. Anything else is unknown.
func parseCount(raw []byte) model.Count {
	var n int64
	for _, digit := range raw {
		n = 10*n + int64(digit-'0')
		if digit < '0' || digit > '9' || n > largestCount {
			return model.Count{}
		}
	}
	return model.Count{Value: n, Known: len(raw) > 0}
}

// messageStats are the counters of a queue, a channel, a vhost or an exchange.
type messageStats struct {
	Publish      count `json:"publish"`
	PublishIn    count `json:"publish_in"`
	DeliverGet   count `json:"deliver_get"`
	Ack          count `json:"ack"`
	DeliverNoAck count `json:"deliver_no_ack"`
	GetNoAck     count `json:"get_no_ack"`
	Redeliver    count `json:"redeliver"`
	Dropped      count `json:"drop_unroutable"`
	Returned     count `json:"return_unroutable"`
}

// counters are unknown together if one is odd, since rules subtract them from each other.
func (s *messageStats) counters() model.Maybe[model.Counters] {
	if s.Publish.odd || s.DeliverGet.odd || s.Ack.odd || s.DeliverNoAck.odd || s.GetNoAck.odd || s.Redeliver.odd {
		return model.Maybe[model.Counters]{}
	}
	return model.Some(model.Counters{
		Published: s.Publish.Value, Delivered: s.DeliverGet.Value, Acked: s.Ack.Value,
		AutoAcked: s.DeliverNoAck.Value + s.GetNoAck.Value, Redelivered: s.Redeliver.Value,
	})
}

// table is nil when empty, which is what most are, and how older brokers send them: [].
func table(f field[model.Table]) model.Table {
	if len(f.value) == 0 {
		return nil
	}
	return f.value
}
