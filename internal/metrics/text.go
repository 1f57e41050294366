package metrics

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/snappy"
)

// blockSize is the number of queues or findings in a block. It keeps a block within the CPU's cache.
const blockSize = 256

// block is some lines of the text format. It is compressed with Snappy, because the
// text of 10,000 queues takes over 10 MB, and Snappy decompresses it in a few milliseconds.
type block []byte

func writeBlocks(w io.Writer, blocks []block) (err error) {
	var text []byte
	for _, b := range blocks {
		if text, err = snappy.Decode(text, b); err != nil {
			return err
		}
		if _, err = w.Write(text); err != nil {
			return err
		}
	}
	return nil
}

// blockBuilder collects lines in text, and reuses its buffers from one block to the next.
type blockBuilder struct{ text, compressed []byte }

// add appends one series. Its labels come from appendLabel.
func (b *blockBuilder) add(name string, labels []byte, value int64) {
	b.text = append(append(b.text, name...), '{')
	b.text = append(append(b.text, labels...), "} "...)
	b.text = append(strconv.AppendInt(b.text, value, 10), '\n')
}

// flush returns the lines that were added since the last call.
func (b *blockBuilder) flush() block {
	b.compressed = snappy.Encode(b.compressed, b.text)
	b.text = b.text[:0]
	return bytes.Clone(b.compressed)
}

func (b *blockBuilder) header(f Family) block {
	b.text = fmt.Appendf(b.text, "# HELP %s %s\n# TYPE %s %s\n", f.Name, f.Help, f.Name, f.Type())
	return b.flush()
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func appendLabel(labels []byte, name, value string) []byte {
	if len(labels) > 0 {
		labels = append(labels, ',')
	}
	labels = append(append(labels, name...), `="`...)
	return append(append(labels, labelEscaper.Replace(labelValue(value))...), '"')
}

// labelValue escapes bytes that are not UTF-8, because one of them would fail the whole scrape.
func labelValue(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return strconv.QuoteToASCII(text)
}
