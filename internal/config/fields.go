package config

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

// field is one key of a section, as its tags describe it.
type field struct {
	reflect.StructField
	key, as, doc     string
	required, secret bool
}

const fileSuffix = "_file"

var fieldCache sync.Map

func fieldsOf(section reflect.Type) []field {
	if cached, ok := fieldCache.Load(section); ok {
		return cached.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(section) {
		if tag := strings.Split(f.Tag.Get("key"), ","); tag[0] != "" {
			fields = append(fields, field{
				StructField: f, key: tag[0], as: f.Tag.Get("as"), doc: f.Tag.Get("doc"),
				required: slices.Contains(tag[1:], "required"), secret: slices.Contains(tag[1:], "secret"),
			})
		}
	}
	fieldCache.Store(section, fields)
	return fields
}

// findField looks a key up, in its plain or its *_file form.
func findField(fields []field, key string) (field, bool) {
	plain, fromFile := strings.CutSuffix(key, fileSuffix)
	for _, f := range fields {
		if f.key == key || f.secret && fromFile && f.key == plain {
			return f, true
		}
	}
	return field{}, false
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

// isScalar reports whether a value of type t is read from one piece of text.
func (f field) isScalar(t reflect.Type) bool {
	gives := kinds[f.as].gives
	return t == gives || t.Kind() == reflect.String && gives.Kind() == reflect.String
}

// outcome is what became of a key that was written.
type outcome int

const (
	// absent is a key that was not written, or written as "".
	absent outcome = iota
	stated
	// waived is a key whose value is missing on purpose: ${NAME:-}, or a secret where none is needed.
	waived
	// refused is a key whose problem has been reported.
	refused
)

// written remembers where a section and its keys stand, for later errors.
type written struct {
	start position
	keys  map[string]mark
}

type mark struct {
	position
	outcome
}

func (w *written) origin() *written { return w }

// has reports whether the key was written, whatever came of it.
func (w *written) has(key string) bool { return w.keys[key].outcome != absent }

// states reports whether the key has a value to use.
func (w *written) states(key string) bool { return w.keys[key].outcome == stated }

// at is where the key stands, or else where its section starts.
func (w *written) at(key string) position {
	if m, ok := w.keys[key]; ok {
		return m.position
	}
	return w.start
}
