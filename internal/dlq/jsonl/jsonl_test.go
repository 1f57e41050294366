package jsonl

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/text/encoding/unicode"

	"github.com/thumper/thumper/test/rig"
)

func everything() *Message {
	return &Message{Exchange: "dlx", RoutingKey: "order.paid", Publishing: rig.FullMessage()}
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
		rig.Want(t, field, strings.Contains(text, field), true)
		rig.Want(t, "the body is whole", bytes.Equal(rig.Must(readAll(text))(t)[0].Body, m.Body), true)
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
		_, err := readAll("{\"body\":\"\"}\n\n" + text + "\n")
		rig.WantText(t, fmt.Sprint(err), "dead.jsonl:3: ", problem)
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
		rig.Want(t, "second export", exported(t, rig.Must(readAll(once))(t)...), once)
	})
}

func TestALineIsCutShortOnlyAtTheEndOfTheFile(t *testing.T) {
	const whole = `{"priority":12,"headers":{"a":{"float64":-1.5e3},"b":[true,null]},"body":"é€\u001b\""}`
	lastError := func(text string) (last error) {
		for _, err := range ReadLines(strings.NewReader(whole+"\n"+text), "file") {
			last = err
		}
		return last
	}
	for n := 1; n < len(whole); n++ {
		if err := lastError(whole[:n]); !errors.Is(err, ErrCutShort) {
			t.Errorf("%s: %v", whole[:n], err)
		}
	}
	for _, text := range []string{whole[:20] + "\n", `{"unknown":1}`, `{"body":x`, `["body"`} {
		if err := lastError(text); err == nil || errors.Is(err, ErrCutShort) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
