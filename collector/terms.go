package collector

import (
	"errors"
	"io"
	"slices"
)

// termReader takes Erlang terms apart as they arrive. After its first error it
// gives zeros, which are no tag, so that callers need not check each step.
type termReader struct {
	body io.Reader
	// ahead is the part of buffer that has not been taken.
	buffer, ahead []byte
	// allowance is how many more bytes may be read.
	allowance int
	err       error
}

func (r *termReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.ahead = nil
}

// fill reports whether n bytes are ahead, after reading some.
func (r *termReader) fill(n int) bool {
	const chunk = 32 << 10
	if n < 0 || n-len(r.ahead) > r.allowance {
		r.fail(errTooLarge)
	}
	if r.err != nil {
		return false
	}
	r.buffer = slices.Grow(append(r.buffer[:0], r.ahead...), max(n, chunk))
	have := len(r.buffer)
	read, err := io.ReadAtLeast(r.body, r.buffer[have:have+max(n, chunk)], n-have)
	r.allowance, r.ahead = r.allowance-read, r.buffer[:have+read]
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		r.fail(err)
	}
	return err == nil
}

// take returns n bytes, which last until the next call, or none.
func (r *termReader) take(n int) (taken []byte) {
	if uint(n) <= uint(len(r.ahead)) || r.fill(n) {
		taken, r.ahead = r.ahead[:n], r.ahead[n:]
	}
	return taken
}

func (r *termReader) peek() byte {
	if len(r.ahead) == 0 && !r.fill(1) {
		return 0
	}
	return r.ahead[0]
}

func (r *termReader) tag() (tag byte) {
	if len(r.ahead) > 0 || r.fill(1) {
		tag, r.ahead = r.ahead[0], r.ahead[1:]
	}
	return tag
}

func (r *termReader) expect(tag byte) {
	if r.tag() != tag {
		r.fail(errStrangeTerm)
	}
}

// expectEnd also lets the connection be used again.
func (r *termReader) expectEnd() {
	if r.err != nil {
		return
	}
	if n, err := io.CopyN(io.Discard, r.body, 1); len(r.ahead) > 0 || n > 0 {
		r.fail(errStrangeTerm)
	} else if !errors.Is(err, io.EOF) {
		r.fail(err)
	}
}

// number reads one of that many bytes, highest first.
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
	r.fail(errStrangeTerm)
	return nil
}

// skip passes over one term.
func (r *termReader) skip() {
	for terms := 1; terms > 0 && r.err == nil; terms-- {
		switch tag := r.tag(); tag {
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
			r.take(12)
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
