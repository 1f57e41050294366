package bert

import (
	"errors"
	"io"
	"slices"
)

// termReader parses Erlang terms from a stream. After its first error it
// returns zeros, which are not a valid tag, so that callers need not check each step.
type termReader struct {
	body io.Reader
	// buffered is the part of buffer that has not been used.
	buffer, buffered []byte
	// limit is how many more bytes may be read.
	limit int
	err   error
}

func (r *termReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.buffered = nil
}

// fill reads until n bytes are buffered, and reports whether it could.
func (r *termReader) fill(n int) bool {
	const chunk = 32 << 10
	if n < 0 || n-len(r.buffered) > r.limit {
		r.fail(ErrUnsupported)
	}
	if r.err != nil {
		return false
	}
	r.buffer = slices.Grow(append(r.buffer[:0], r.buffered...), max(n, chunk))
	have := len(r.buffer)
	read, err := io.ReadAtLeast(r.body, r.buffer[have:have+max(n, chunk)], n-have)
	r.limit, r.buffered = r.limit-read, r.buffer[:have+read]
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		r.fail(err)
	}
	return err == nil
}

// take returns n bytes, which are valid until the next call, or none.
func (r *termReader) take(n int) (taken []byte) {
	if uint(n) <= uint(len(r.buffered)) || r.fill(n) {
		taken, r.buffered = r.buffered[:n], r.buffered[n:]
	}
	return taken
}

func (r *termReader) peek() byte {
	if len(r.buffered) == 0 && !r.fill(1) {
		return 0
	}
	return r.buffered[0]
}

func (r *termReader) tag() (tag byte) {
	if len(r.buffered) > 0 || r.fill(1) {
		tag, r.buffered = r.buffered[0], r.buffered[1:]
	}
	return tag
}

func (r *termReader) expect(tag byte) {
	if r.tag() != tag {
		r.fail(ErrUnsupported)
	}
}

// expectEnd reads the end of the body, which also lets the connection be used again.
func (r *termReader) expectEnd() {
	if r.err != nil {
		return
	}
	if n, err := io.CopyN(io.Discard, r.body, 1); len(r.buffered) > 0 || n > 0 {
		r.fail(ErrUnsupported)
	} else if !errors.Is(err, io.EOF) {
		r.fail(err)
	}
}

// number reads a big-endian number of that many bytes.
func (r *termReader) number(bytes int) (n int) {
	for _, b := range r.take(bytes) {
		n = n<<8 | int(b)
	}
	return n
}

// text reads an atom or a binary, after its tag.
func (r *termReader) text(tag byte) []byte {
	switch tag {
	case tagSmallAtom, tagSmallUTF8Atom:
		return r.take(r.number(1))
	case tagAtom, tagUTF8Atom:
		return r.take(r.number(2))
	case tagBinary:
		return r.take(r.number(4))
	}
	r.fail(ErrUnsupported)
	return nil
}

// skip passes over one term.
func (r *termReader) skip() {
	for terms := 1; terms > 0 && r.err == nil; terms-- {
		tag := r.tag()
		switch tag {
		case tagEmptyList:
		case tagSmallInteger:
			r.take(1)
		case tagInteger:
			r.take(4)
		case tagFloat:
			r.take(8)
		case tagBig:
			r.take(r.number(1) + 1)
		case tagByteList:
			r.take(r.number(2))
		case tagPid:
			r.text(r.tag())
			r.take(pidBytes)
		case tagTuple:
			terms += r.number(1)
		case tagList:
			terms += r.number(4) + 1
		case tagMap:
			terms += 2 * r.number(4)
		default:
			r.text(tag)
		}
	}
}
