package bert

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"
)

func term(tag byte, length int, parts ...[]byte) []byte {
	return slices.Concat(binary.BigEndian.AppendUint32([]byte{tag}, uint32(length)), slices.Concat(parts...))
}

func atomTerm(name string) []byte { return append([]byte{tagSmallUTF8Atom, byte(len(name))}, name...) }

func binaryTerm(text string) []byte { return term(tagBinary, len(text), []byte(text)) }

func listTerm(items ...[]byte) []byte {
	return append(term(tagList, len(items), items...), tagEmptyList)
}

func pair(key string, value []byte) []byte {
	return slices.Concat([]byte{tagTuple, 2}, atomTerm(key), value)
}

func listingTerm(entries ...[]byte) []byte {
	return append([]byte{tagVersion}, listTerm(entries...)...)
}

var ordersTerm = listTerm(
	pair("arguments",
		term(tagMap, 2, binaryTerm("x-codes"), []byte{tagByteList, 0, 2, 1, 2}, binaryTerm("x-offset"),
			term(tagInteger, -5))),
	pair("durable", atomTerm("true")),
	pair("members", listTerm(atomTerm("rabbit@a"), atomTerm("rabbit@b"))),
	pair("message_stats", listTerm(
		pair("ack", []byte{tagBig, 5, 0, 1, 0, 0, 0, 1}),
		pair("ack_details", listTerm(pair("rate", binary.BigEndian.AppendUint64([]byte{tagFloat}, math.Float64bits(1.5))))),
	)),
	pair("name", binaryTerm("a \"b\"\n")),
	pair("node", atomTerm("rabbit@a")), pair("node", atomTerm("rabbit@b")),
	pair("online", []byte{tagEmptyList}),
	pair("policy", atomTerm("")),
	pair("vhost", binaryTerm("/")),
)

func transcode(body []byte, keep string) (string, error) {
	text, err := io.ReadAll(NewReader(iotest.OneByteReader(bytes.NewReader(body)), keep, 4<<20))
	return string(text), err
}

func TestErlangListingsReadAsTheirJSON(t *testing.T) {
	for _, c := range []struct {
		body       []byte
		keep, want string
	}{
		{[]byte{tagVersion, tagEmptyList}, "", `[]`},
		{listingTerm(ordersTerm, ordersTerm), "vhost,message_stats.ack",
			`[{"message_stats":{"ack":4294967297},"vhost":"/"},` +
				`{"message_stats":{"ack":4294967297},"vhost":"/"}]`},
		{listingTerm(ordersTerm), "", `[{"arguments":{"x-codes":[1,2],"x-offset":-5},"durable":true,` +
			`"members":["rabbit@a","rabbit@b"],"message_stats":{"ack":4294967297,"ack_details":{"rate":1.5}},` +
			`"name":"a \"b\"\n","node":"rabbit@a","online":[],"policy":null,"vhost":"/"}]`},
	} {
		if got, err := transcode(c.body, c.keep); got != c.want || err != nil {
			t.Errorf("with columns %q: got %s, %v\nwant %s", c.keep, got, err, c.want)
		}
	}
}

func TestAnErlangListingCutShortAnywhereIsNotAShorterList(t *testing.T) {
	body := listingTerm(ordersTerm, ordersTerm)
	for n := range body {
		if _, err := transcode(body[:n], "name"); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("cut after %d bytes: %v", n, err)
		}
	}
}

func FuzzErlangListing(f *testing.F) {
	f.Add(listingTerm(ordersTerm, ordersTerm), "")
	f.Add(listingTerm(ordersTerm), "name,message_stats.ack")
	f.Fuzz(func(t *testing.T, body []byte, keep string) {
		text, err := transcode(body, keep)
		if err == nil && !jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true)) {
			t.Errorf("%s is not JSON", text)
		}
	})
}
