package dlq

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/text/encoding/unicode"

	"github.com/thumper/thumper/test/rig"
)

func everything() *Message {
	return &Message{Exchange: "dlx", RoutingKey: "order.paid", Publishing: amqp.Publishing{
		ContentType: "application/x-protobuf", ContentEncoding: "gzip", DeliveryMode: 2, Priority: 3,
		CorrelationId: "id-é", ReplyTo: "replies", Expiration: "60000", MessageId: "m\u202e1", Timestamp: time.Unix(1700000000, 0),
		Type: "order", UserId: "shop", AppId: "checkout", Body: []byte{0, 0xff, '\n'},
		Headers: amqp.Table{
			"bool": true, "nil": nil, "string": "é\r\n", "binary string": "\xff", "bytes": []byte("abc"), "\xfe": "name", "base64:x": "name",
			"int8": int8(-8), "uint8": uint8(200), "int16": int16(-16), "uint16": uint16(65535), "int32": int32(-32),
			"uint32": uint32(math.MaxUint32), "int64": int64(math.MaxInt64), "float32": float32(0.1), "float64": 1e300,
			"nan": math.NaN(), "infinity": float32(math.Inf(-1)), "decimal": amqp.Decimal{Scale: 2, Value: -1999}, "time": time.Unix(1<<40, 0),
			"list": []any{int32(1), []any{}, amqp.Table{"int32": "not a type"}}, "empty": amqp.Table{},
		},
	}}
}

func readAll(text string) (all []*Message, err error) {
	for m, err := range ReadLines(strings.NewReader(text), "dead.jsonl") {
		if err != nil {
			return all, err
		}
		all = append(all, m)
	}
	return all, nil
}

func exported(t testing.TB, all ...*Message) string {
	var out bytes.Buffer
	for _, m := range all {
		rig.Check(t, WriteLine(&out, m))
	}
	return out.String()
}

func TestAnExportKeepsEveryPropertyHeaderTypeAndBodyHoweverItIsSaved(t *testing.T) {
	all := []*Message{everything(), {}, {Publishing: amqp.Publishing{CorrelationId: "\x00\xff", Body: []byte("text\r\n")}}}
	clean := exported(t, all...)
	for name, text := range map[string]string{
		"clean":            clean,
		"CRLF and a BOM":   "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"blank lines":      "\n" + strings.ReplaceAll(clean, "\n", " \n\t\n"),
		"no last newline":  strings.TrimSpace(clean),
		"joined with BOMs": "\ufeff" + strings.Replace(clean, "\n", "\n\ufeff", 1),
		"UTF-16":           rig.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean))(t),
	} {
		if diff := cmp.Diff(all, rig.Must(readAll(text))(t), cmpopts.EquateNaNs(), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestALargeBodyIsExportedWholeAndAsTextUnlessItHasControlCharacters(t *testing.T) {
	for piece, field := range map[string]string{"é\"\u202e\n": `"body":`, "\x00": `"body_base64":`} {
		m := &Message{Publishing: amqp.Publishing{Body: bytes.Repeat([]byte(piece), maxEscapedBody+1)}}
		text := exported(t, m)
		want(t, field, strings.Contains(text, field), true)
		want(t, "the body is whole", bytes.Equal(rig.Must(readAll(text))(t)[0].Body, m.Body), true)
	}
}

func TestABadLineIsNamed(t *testing.T) {
	for text, problem := range map[string]string{
		`{"body":"a"`:                                   "one JSON object on each line",
		`[{"body":"a"}]`:                                "not a message",
		`{"body":"caf` + "\xe9" + `"}`:                  "in UTF-8",
		`{"body":"a","body":"b"}`:                       "duplicate",
		`{"boby":"a"}`:                                  `unknown field "boby"`,
		`{}`:                                            `either "body" or "body_base64"`,
		`{"body":{"order":1}}`:                          `field "body" has the wrong type`,
		`{"body_base64":"!"}`:                           `field "body_base64"`,
		`{"body":"","priority":256}`:                    `field "priority"`,
		`{"body":"","expiration":"soon"}`:               "milliseconds",
		`{"body":"","headers":{"n":3}}`:                 `write {"int64": 3}`,
		`{"body":"","headers":{"n":{"int8":128}}}`:      `header "n": this is no value of type "int8"`,
		`{"body":"","headers":{"n":{"int64":1e18}}}`:    "in quotes",
		`{"body":"","headers":{"n":{"a":"1","b":"2"}}}`: `{"table"`,

		`{"body":"","type":"` + strings.Repeat("x", 256) + `"}`:                                     "at most 255 bytes",
		`{"body":"","headers":{"n":` + strings.Repeat("[", 2000) + strings.Repeat("]", 2000) + `}}`: "nested deeper",
		`{"body":"","headers":{"n":"` + strings.Repeat("x", 300000) + `"}}`:                         "one frame",
	} {
		_, err := readAll("{\"body\":\"\"}\n\n" + text)
		wantText(t, fmt.Sprint(err), "dead.jsonl:3: ", problem)
	}
}

func FuzzWhatIsReadCanBePublishedAndExportedAgain(f *testing.F) {
	f.Add(exported(f, everything()))
	f.Add(`{"body":"","headers":{"n":{"decimal":"5e-1"}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		all, _ := readAll(text)
		for _, m := range all {
			rig.Check(t, m.Headers.Validate())
		}
		once := exported(t, all...)
		want(t, "second export", exported(t, rig.Must(readAll(once))(t)...), once)
	})
}
