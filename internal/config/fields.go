package config

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// field is one key of a section, as its tags describe it.
type field struct {
	reflect.StructField
	key, as, defaultText string
	required, secret     bool
}

const fileSuffix = "_file"

var fieldCache sync.Map

func fieldsOf(section reflect.Type) []field {
	if cached, ok := fieldCache.Load(section); ok {
		return cached.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(section) {
		key, options, _ := strings.Cut(f.Tag.Get("key"), ",")
		if key != "" {
			fields = append(fields, field{
				StructField: f, key: key, as: f.Tag.Get("as"), defaultText: f.Tag.Get("default"),
				required: strings.Contains(options, "required"), secret: strings.Contains(options, "secret"),
			})
		}
	}
	fieldCache.Store(section, fields)
	return fields
}

// findField finds a key in its plain form or its *_file form.
func findField(fields []field, key string) (field, bool) {
	plain := strings.TrimSuffix(key, fileSuffix)
	i := slices.IndexFunc(fields, func(f field) bool { return f.key == key || f.secret && f.key == plain })
	if i < 0 {
		return field{}, false
	}
	return fields[i], true
}

func keysOf(fields []field) (keys []string) {
	for _, f := range fields {
		keys = append(keys, f.key)
		if f.secret {
			keys = append(keys, f.key+fileSuffix)
		}
	}
	return keys
}

// applyDefaults sets the fields that have a default tag. A key without a usable value keeps its default.
func applyDefaults(section reflect.Value) {
	for _, f := range fieldsOf(section.Type()) {
		if f.defaultText != "" {
			_ = f.kind().parse(f.defaultText, section.FieldByIndex(f.Index)) // a test parses every default
		}
	}
}

// withDefaults completes a section that Thumper adds itself.
func withDefaults[T any](section T) T {
	applyDefaults(reflect.ValueOf(&section).Elem())
	return section
}

func (f field) kind() kind { return kinds[f.as] }

// isScalar reports whether a value of type t is parsed from one piece of text.
func (f field) isScalar(t reflect.Type) bool {
	result := f.kind().result
	return t == result || t.Kind() == reflect.String && result.Kind() == reflect.String
}

func (f field) isList(t reflect.Type) bool    { return t.Kind() == reflect.Slice && !f.isScalar(t) }
func (f field) isSection(t reflect.Type) bool { return t.Kind() == reflect.Struct && !f.isScalar(t) }

// keyState is the result of decoding a key.
type keyState int

const (
	// absent is a key that was not written, or written as "".
	absent keyState = iota
	set
	// omitted is a key whose value is missing on purpose: ${NAME:-}, or a secret where none is needed.
	omitted
	// invalid is a key whose problem has been reported.
	invalid
)

// parsedKeys records where a section and its keys are, for later errors. Every section embeds it.
type parsedKeys struct {
	start position
	keys  map[string]keyInfo
}

type keyInfo struct {
	at    position
	state keyState
	// file is the path that the *_file form of a secret names.
	file string
}

func (s *parsedKeys) parsed() *parsedKeys       { return s }
func (s *parsedKeys) state(key string) keyState { return s.keys[key].state }

// isGiven reports whether the key was written, even if its value cannot be used.
func (s *parsedKeys) isGiven(key string) bool { return s.state(key) != absent }

// hasValue reports whether the key has a value to use.
func (s *parsedKeys) hasValue(key string) bool { return s.state(key) == set }

// at is where the key is, or else where its section starts.
func (s *parsedKeys) at(key string) position { return cmp.Or(s.keys[key].at, s.start) }
