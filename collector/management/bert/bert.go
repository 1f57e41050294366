// Package bert reads a listing in Erlang's term format as JSON. Picking columns and writing
// JSON are nearly half of what a listing costs the broker, and in this format it does neither.
package bert

import (
	"errors"
	"io"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// ContentType asks the management API for this format.
const ContentType = "application/bert"

// ErrUnsupported is for a term that is too large, or that no known listing holds.
var ErrUnsupported = errors.New("it holds an unexpected or very large Erlang term")

// The tags of https://www.erlang.org/doc/apps/erts/erl_ext_dist.html.
const (
	tagFloat, tagSmallInteger, tagInteger, tagBig = 70, 97, 98, 110
	tagAtom, tagSmallAtom                         = 100, 115
	tagUTF8Atom, tagSmallUTF8Atom                 = 118, 119
	tagTuple, tagMap, tagBinary                   = 104, 116, 109
	tagEmptyList, tagByteList, tagList            = 106, 107, 108
	tagPid, tagVersion                            = 88, 131
)

const (
	// maxDepth bounds the nesting of terms.
	maxDepth = 200
	// pidBytes follow the node's name in a process ID.
	pidBytes = 12
)

// columns are the keys to keep of an object, each with those to keep of its value. nil keeps all.
type columns map[string]columns

// parseColumns reads the value of the API's columns parameter: "name,message_stats.ack".
func parseColumns(list string) (all columns) {
	for path := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		all = all.with(strings.Split(path, "."))
	}
	return all
}

func (c columns) with(path []string) columns {
	if len(path) == 0 {
		return nil
	}
	if c == nil {
		c = columns{}
	}
	c[path[0]] = c[path[0]].with(path[1:])
	return c
}

type reader struct {
	termReader
	keep          columns
	maxEntryBytes int
	// left counts the entries that have not been read.
	left          int
	started, done bool
	out, unread   []byte
}

// NewReader returns the JSON that the broker would have sent for those columns. It holds one entry at a time.
func NewReader(body io.Reader, columns string, maxEntryBytes int) io.Reader {
	return &reader{termReader: termReader{body: body}, keep: parseColumns(columns), maxEntryBytes: maxEntryBytes}
}

func (r *reader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		r.out = r.out[:0]
		for len(r.out) < len(p) && r.err == nil && !r.done {
			r.next()
		}
		if r.err != nil {
			return 0, r.err
		}
		r.unread = r.out
		if len(r.out) == 0 && r.done {
			return 0, io.EOF
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// next writes the start of the list, an entry, or the end.
func (r *reader) next() {
	r.limit = r.maxEntryBytes
	switch {
	case !r.started:
		r.expect(tagVersion)
		r.started, r.out = true, append(r.out, '[')
		if r.peek() != tagEmptyList {
			r.expect(tagList)
			r.left = r.number(4)
		}
	case r.left > 0:
		r.value(r.keep, 0)
		r.left--
		if r.left > 0 {
			r.out = append(r.out, ',')
		}
	default:
		r.expect(tagEmptyList)
		r.expectEnd()
		r.done, r.out = true, append(r.out, ']')
	}
}

func (r *reader) value(keep columns, depth int) {
	if depth > maxDepth {
		r.fail(ErrUnsupported)
	}
	tag := r.tag()
	switch tag {
	case tagSmallInteger:
		r.out = strconv.AppendInt(r.out, int64(r.number(1)), 10)
	case tagInteger:
		r.out = strconv.AppendInt(r.out, int64(int32(r.number(4))), 10)
	case tagBig:
		r.big()
	case tagFloat:
		r.float()
	case tagBinary:
		r.quote(r.text(tag))
	case tagAtom, tagSmallAtom, tagUTF8Atom, tagSmallUTF8Atom:
		r.atom(r.text(tag))
	case tagEmptyList:
		r.out = append(r.out, "[]"...)
	case tagByteList:
		r.enclose("[]", r.number(2), func() { r.out = strconv.AppendInt(r.out, int64(r.number(1)), 10) })
	case tagMap:
		r.object(r.number(4), false, keep, depth)
	case tagList:
		n := r.number(4)
		if r.peek() == tagTuple {
			r.object(n, true, keep, depth)
		} else {
			r.enclose("[]", n, func() { r.value(keep, depth+1) })
		}
		r.expect(tagEmptyList)
	default:
		r.fail(ErrUnsupported)
	}
}

// enclose writes n elements between two brackets. An element may write nothing.
func (r *reader) enclose(brackets string, n int, element func()) {
	r.out = append(r.out, brackets[0])
	for ; n > 0 && r.err == nil; n-- {
		before := len(r.out)
		element()
		if len(r.out) > before {
			r.out = append(r.out, ',')
		}
	}
	if last := len(r.out) - 1; r.out[last] == ',' {
		r.out = r.out[:last]
	}
	r.out = append(r.out, brackets[1])
}

// object writes a map, or a list of pairs. Pairs are sorted, and of a repeated key only the first is kept.
func (r *reader) object(n int, pairs bool, keep columns, depth int) {
	var last []byte
	r.enclose("{}", n, func() {
		if pairs {
			r.expect(tagTuple)
			r.expect(2)
		}
		key, start := r.text(r.tag()), len(r.out)
		within, wanted := keep[string(key)]
		if wanted || keep == nil {
			r.quote(key)
			if !slices.Equal(r.out[start:], last) {
				last, r.out = r.out[start:], append(r.out, ':')
				r.value(within, depth+1)
				return
			}
		}
		r.out = r.out[:start]
		r.skip()
	})
}

func (r *reader) atom(name []byte) {
	switch string(name) {
	case "true", "false", "null":
		r.out = append(r.out, name...)
	case "":
		r.out = append(r.out, "null"...)
	default:
		r.quote(name)
	}
}

func (r *reader) quote(text []byte) {
	r.out, _ = jsontext.AppendQuote(r.out, text) // The only error is for invalid UTF-8, which it replaces.
}

func (r *reader) float() {
	f := math.Float64frombits(uint64(r.number(4))<<32 | uint64(uint32(r.number(4))))
	if math.IsNaN(f) || math.IsInf(f, 0) {
		r.fail(ErrUnsupported)
	}
	r.out = strconv.AppendFloat(r.out, f, 'f', -1, 64)
	if f == math.Trunc(f) {
		r.out = append(r.out, ".0"...)
	}
}

// big writes an integer of more than 32 bits, whose bytes come lowest first.
func (r *reader) big() {
	length := r.number(1)
	if r.number(1) != 0 {
		r.out = append(r.out, '-')
	}
	digits := r.take(length)
	slices.Reverse(digits)
	r.out = new(big.Int).SetBytes(digits).Append(r.out, 10)
}
