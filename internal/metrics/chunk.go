package metrics

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"net"
	"sync"

	"github.com/klauspost/compress/flate"
)

// chunk is some text, deflated so that chunks can follow each other in one
// gzip stream. Whole gzip members would be simpler, but not every client reads past the first.
type chunk struct {
	deflated []byte
	size     int
	crc      uint32
	// shift moves the checksum of all that came before past this chunk.
	shift uint32
}

type compressor struct {
	chunk
	out      bytes.Buffer
	deflater *flate.Writer
	buffered *bufio.Writer
}

var compressors = sync.Pool{New: func() any {
	c := &compressor{}
	c.deflater, _ = flate.NewWriter(&c.out, flate.BestSpeed) // the level is valid
	c.buffered = bufio.NewWriterSize(c, 64<<10)
	return c
}}

func (c *compressor) Write(text []byte) (int, error) {
	c.crc, c.size = crc32.Update(c.crc, crc32.IEEETable, text), c.size+len(text)
	return c.deflater.Write(text)
}

// compress makes a chunk of what render writes. Its writes cannot fail.
func compress(render func(io.Writer)) *chunk {
	c := compressors.Get().(*compressor)
	defer compressors.Put(c)
	c.chunk = chunk{}
	c.out.Reset()
	c.deflater.Reset(&c.out)
	render(c.buffered)
	_ = c.buffered.Flush()
	if c.size > 0 {
		_ = c.deflater.Flush() // ends on a whole byte, and not with a final block
	}
	return &chunk{deflated: bytes.Clone(c.out.Bytes()), size: c.size, crc: c.crc, shift: powerOfX(8 * c.size)}
}

// join makes one chunk of several.
func join(parts []*chunk) *chunk {
	whole, pieces := &chunk{}, make([][]byte, len(parts))
	for i, part := range parts {
		pieces[i], whole.crc, whole.size = part.deflated, multiply(whole.crc, part.shift)^part.crc, whole.size+part.size
	}
	whole.deflated, whole.shift = bytes.Join(pieces, nil), powerOfX(8*whole.size)
	return whole
}

var (
	gzipHeader = []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff}
	finalBlock = []byte{1, 0, 0, 0xff, 0xff}
)

func deflateStream(chunks []*chunk) net.Buffers {
	stream := make(net.Buffers, 0, len(chunks)+1)
	for _, c := range chunks {
		stream = append(stream, c.deflated)
	}
	return append(stream, finalBlock)
}

func writeGzip(w io.Writer, chunks []*chunk) error {
	var crc, size uint32
	for _, c := range chunks {
		crc, size = multiply(crc, c.shift)^c.crc, size+uint32(c.size)
	}
	trailer := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, crc), size)
	stream := append(append(net.Buffers{gzipHeader}, deflateStream(chunks)...), trailer)
	_, err := stream.WriteTo(w)
	return err
}

// writePlain inflates the chunks, which is quick, and spares us keeping the text too.
func writePlain(w io.Writer, chunks []*chunk) error {
	stream := deflateStream(chunks)
	_, err := io.Copy(w, flate.NewReader(&stream))
	return err
}

// A CRC is a remainder of polynomials, so crc(a+b) = crc(a)·x^bits(b) + crc(b).
// As in the checksum itself, the highest bit is the coefficient of x⁰.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		if a&(1<<31) != 0 {
			product ^= b
		}
		b = b>>1 ^ (b&1)*crc32.IEEE
	}
	return product
}

func powerOfX(n int) uint32 {
	power := uint32(1 << 31)
	for square := uint32(1 << 30); n > 0; n, square = n>>1, multiply(square, square) {
		if n&1 != 0 {
			power = multiply(power, square)
		}
	}
	return power
}
