package jsonl

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/dlq/wire"
)

// In an export, a header that JSON can express is written as it is: a string, a
// boolean, null or a list. Any other is an object whose one key names its AMQP
// type, as in {"int32": 3}. A name that is not UTF-8 is written as base64.

const (
	encodedName = "base64:"
	// maxShownName is how much of a name an error repeats.
	maxShownName = 60
	// exactInJSON is the largest whole number that every JSON tool keeps intact.
	exactInJSON = 1 << 53
)

var b64 = base64.StdEncoding

func exportTable(table amqp.Table) map[string]any {
	out := make(map[string]any, len(table))
	for name, value := range table {
		if !utf8.ValidString(name) || strings.HasPrefix(name, encodedName) {
			name = encodedName + b64.EncodeToString([]byte(name))
		}
		out[name] = exportValue(value)
	}
	return out
}

func exportValue(value any) any {
	typed := func(kind string, v any) any { return map[string]any{kind: v} }
	switch v := value.(type) {
	case nil, bool:
		return v
	case string:
		if utf8.ValidString(v) {
			return v
		}
		return typed("base64", b64.EncodeToString([]byte(v)))
	case []byte:
		return typed("bytes", b64.EncodeToString(v))
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = exportValue(item)
		}
		return list
	case amqp.Table:
		return typed("table", exportTable(v))
	case time.Time:
		return typed("timestamp", exportInt(v.Unix()))
	case amqp.Decimal:
		return typed("decimal", fmt.Sprintf("%de-%d", v.Value, v.Scale))
	case int64:
		return typed("int64", exportInt(v))
	case float32:
		return typed("float32", exportFloat(float64(v)))
	case float64:
		return typed("float64", exportFloat(v))
	}
	return typed(fmt.Sprintf("%T", value), value) // the narrower integers
}

func exportInt(n int64) any {
	if n > exactInJSON || n < -exactInJSON {
		return strconv.FormatInt(n, 10)
	}
	return n
}

func exportFloat(f float64) any {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return strconv.FormatFloat(f, 'g', -1, 64)
	}
	return f
}

func importTable(object map[string]any, depth int) (amqp.Table, error) {
	table := make(amqp.Table, len(object))
	for name, value := range object {
		if encoded, ok := strings.CutPrefix(name, encodedName); ok {
			raw, err := b64.DecodeString(encoded)
			if err != nil {
				return nil, fmt.Errorf("header name %q: %w", display.Clip(name, maxShownName), err)
			}
			name = string(raw)
		}
		var err error
		if len(name) > MaxShortString {
			err = errors.New("a name can have at most 255 bytes")
		} else {
			table[name], err = importValue(value, depth)
		}
		if errors.Is(err, wire.ErrTooDeep) && depth > 0 { // one name is enough
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("header %q: %w", display.Clip(name, maxShownName), err)
		}
	}
	return table, nil
}

func importValue(value any, depth int) (any, error) {
	if depth > wire.MaxDepth {
		return nil, wire.ErrTooDeep
	}
	switch v := value.(type) {
	case float64:
		return nil, fmt.Errorf(`a number needs its type: write {"int64": %[1]v} or {"float64": %[1]v}`, v)
	case []any:
		for i := range v {
			var err error
			if v[i], err = importValue(v[i], depth+1); err != nil {
				return nil, err
			}
		}
	case map[string]any:
		for kind, inner := range v {
			if len(v) == 1 {
				return importTyped(kind, inner, depth)
			}
		}
		return nil, errors.New(`an object must have one key, its type: write {"table": {...}}`)
	}
	return value, nil
}

func importTyped(kind string, value any, depth int) (any, error) {
	if object, ok := value.(map[string]any); ok && kind == "table" {
		return importTable(object, depth+1)
	}
	text, isText := value.(string)
	if number, ok := value.(float64); ok {
		if math.Abs(number) > exactInJSON && !strings.HasPrefix(kind, "float") {
			return nil, errors.New("put a whole number this large in quotes, to keep its last digits")
		}
		text, isText = strconv.FormatFloat(number, 'f', -1, 64), true
	}
	result, err := parseTyped(kind, text)
	if err != nil || !isText {
		return nil, fmt.Errorf("this is no value of type %q", display.Clip(kind, maxShownName))
	}
	return result, nil
}

func parseTyped(kind, text string) (any, error) {
	switch kind {
	case "bytes":
		return b64.DecodeString(text)
	case "base64":
		raw, err := b64.DecodeString(text)
		return string(raw), err
	case "timestamp":
		n, err := strconv.ParseInt(text, 10, 64)
		return time.Unix(n, 0), err
	case "decimal":
		value, scale, _ := strings.Cut(text, "e-")
		v, valueErr := parseInt[int32](value)
		s, scaleErr := parseInt[uint8](scale)
		return amqp.Decimal{Value: v, Scale: s}, errors.Join(valueErr, scaleErr)
	case "float32":
		f, err := strconv.ParseFloat(text, 32)
		return float32(f), err
	case "float64":
		return strconv.ParseFloat(text, 64)
	case "int8":
		return parseInt[int8](text)
	case "uint8":
		return parseInt[uint8](text)
	case "int16":
		return parseInt[int16](text)
	case "uint16":
		return parseInt[uint16](text)
	case "int32":
		return parseInt[int32](text)
	case "uint32":
		return parseInt[uint32](text)
	case "int64":
		return parseInt[int64](text)
	}
	return nil, errors.ErrUnsupported
}

func parseInt[T int8 | uint8 | int16 | uint16 | int32 | uint32 | int64](text string) (T, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err == nil && int64(T(n)) != n {
		err = strconv.ErrRange
	}
	return T(n), err
}
