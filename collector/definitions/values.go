package definitions

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/thumper/thumper/model"
)

// flag is a field that should be true or false.
type flag struct {
	value model.Maybe[bool]
	// malformed means that it has another type. The text "true" and "false" still give a value.
	malformed bool
}

// UnmarshalJSONFrom accepts any value.
func (f *flag) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	raw, err := in.ReadValue()
	if text := string(bytes.Trim(raw, `"`)); text == "true" || text == "false" {
		f.value = model.Some(text == "true")
	}
	f.malformed = raw.Kind() != 't' && raw.Kind() != 'f'
	return err
}

func (f *flag) isSet() bool { return f.value.Known && !f.malformed }

// table is a field that should be an object.
type table struct {
	values model.Table
	// malformed means that it is null, or a list of pairs such as [["max-length", 5]], which some versions export.
	malformed bool
}

// UnmarshalJSONFrom also reads null and a list of pairs. The broker takes [] for an empty object.
func (t *table) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() != '[' {
		t.malformed = in.PeekKind() == 'n'
		return json.UnmarshalDecode(in, &t.values)
	}
	var pairs [][2]jsontext.Value
	err := json.UnmarshalDecode(in, &pairs)
	t.values, t.malformed = model.Table{}, len(pairs) > 0
	for _, pair := range pairs {
		var key string
		err = cmp.Or(err, json.Unmarshal(pair[0], &key))
		t.values[key] = []byte(pair[1])
	}
	return err
}

// checkArguments reports arguments that cannot be made into an AMQP table.
func (b *builder) checkArguments(arguments table) {
	if arguments.malformed {
		b.fault(Refused, `"arguments" is not an object`, `Write "arguments" as an object, such as {}.`)
	}
	for key, raw := range arguments.values {
		if containsNull(raw) {
			b.fault(Refused, fmt.Sprintf("argument %q has a null", key), "Give the argument a value, or remove it.")
		}
	}
}

func containsNull(raw []byte) bool {
	if !bytes.Contains(raw, []byte("null")) {
		return false
	}
	for in := jsontext.NewDecoder(bytes.NewReader(raw)); ; {
		if token, err := in.ReadToken(); err != nil || token.Kind() == 'n' {
			return err == nil
		}
	}
}

// values are the values that the broker accepts for a key.
type values struct {
	// description completes "must be".
	description string
	has         func(jsontext.Value) bool
}

// checkValue reports a value that is not allowed, and returns whether it is allowed.
func (b *builder) checkValue(effect Effect, key string, raw []byte, allowed values) bool {
	ok := allowed.has(raw)
	if !ok {
		b.fault(effect, fmt.Sprintf("%q must be %s", key, allowed.description),
			"Correct the value. Only text is written in quotes.")
	}
	return ok
}

var (
	anyText    = values{"text", func(v jsontext.Value) bool { return v.Kind() == '"' }}
	anyBool    = values{"true or false", func(v jsontext.Value) bool { return v.Kind() == 't' || v.Kind() == 'f' }}
	anyNumber  = values{"a number", func(v jsontext.Value) bool { return v.Kind() == '0' }}
	anyInteger = values{"a whole number", between(math.MinInt64, math.MaxInt64).has}
	anyValue   = values{has: func(jsontext.Value) bool { return true }}
	maxAge     = textThat(`a number and one of the units Y, M, D, h, m and s, such as "7D"`,
		regexp.MustCompile(`^0*[1-9][0-9]*[YMDhms]$`).MatchString)
	overflows  = oneOf("drop-head", "reject-publish", "reject-publish-dlx")
	strategies = oneOf("at-most-once", "at-least-once")
	queueModes = oneOf("default", "lazy")
	locators   = oneOf("client-local", "balanced", "random", "least-leaders")
	// allLocators include those that RabbitMQ 3 has only for queue-master-locator.
	allLocators  = oneOf("client-local", "balanced", "random", "least-leaders", "min-masters")
	filterSizes  = between(16, 255)
	segmentSizes = between(0, 3_000_000_000)
)

// between allows whole numbers. To the broker, 1.0 and 1e3 are not whole numbers.
func between(low, high int64) values {
	return values{fmt.Sprintf("a whole number from %d to %d", low, high), func(v jsontext.Value) bool {
		n, err := strconv.ParseInt(string(v), 10, 64)
		return !errors.Is(err, strconv.ErrSyntax) && low <= n && n <= high
	}}
}

func atLeast(low int64) values {
	return values{fmt.Sprintf("a whole number, %d or more", low), between(low, math.MaxInt64).has}
}

func oneOf(texts ...string) values {
	return textThat("one of "+strings.Join(texts, ", "), func(text string) bool { return slices.Contains(texts, text) })
}

func textThat(description string, allowed func(string) bool) values {
	return values{description, func(v jsontext.Value) bool {
		text, err := jsontext.AppendUnquote(nil, v)
		return err == nil && allowed(string(text))
	}}
}

// versions is a range of RabbitMQ versions, each as 100 * major + minor. until is not included, and 0 means no limit.
type versions struct{ from, until int }

func (r versions) has(v model.Version) bool {
	n := 100*v.Major + v.Minor
	return r.from <= n && (r.until == 0 || n < r.until)
}

// release names the broker's version for a message.
func (b *builder) release() string {
	return fmt.Sprintf("RabbitMQ %d.%d", b.version.Major, b.version.Minor)
}
