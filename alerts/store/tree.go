package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"sync"

	"github.com/thumper/thumper/model"
)

// A tree is parsed JSON. The functions here read one together with the Go type that it decodes into.
type (
	tree   = any
	object = map[string]tree
	list   = []tree
)

func parse(text []byte) (value tree, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber() // a float64 would change hashes and nanoseconds
	err = decoder.Decode(&value)
	return value, err
}

// convert decodes value into the pointer into.
func convert(value tree, into any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// withoutUnknownRules returns a copy of value without the elements of lists and maps that name
// an unknown rule. It returns false if value itself names one, outside any list or map.
func withoutUnknownRules(t reflect.Type, value tree) (known tree, ok bool) {
	t = shapeOf(t, value)
	switch value := value.(type) {
	case string:
		return value, !isUnknownRule(t, value)
	case list:
		elements := list{}
		for _, element := range value {
			if element, ok := withoutUnknownRules(elementType(t), element); ok {
				elements = append(elements, element)
			}
		}
		return elements, true
	case object:
		members := object{}
		for name, member := range value {
			member, ok := withoutUnknownRules(memberType(t, name), member)
			if !ok && t.Kind() == reflect.Struct {
				return nil, false
			}
			if ok && (t.Kind() != reflect.Map || !isUnknownRule(t.Key(), name)) {
				members[name] = member
			}
		}
		return members, true
	}
	return value, true
}

func isUnknownRule(t reflect.Type, name string) bool {
	if t != reflect.TypeFor[model.Rule]() {
		return false
	}
	_, known := model.ParseRule(name)
	return !known
}

// opaque is the type of a value that we do not look into.
var opaque = reflect.TypeFor[tree]()

// shapeOf returns the type that describes value's JSON. A type with its own
// decoder is opaque, unless that decoder refuses a list for an unknown rule.
func shapeOf(t reflect.Type, value tree) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return t
	}
	if _, ok := value.(list); ok && errors.Is(convert(value, reflect.New(t).Interface()), model.ErrUnknownRule) {
		return reflect.TypeFor[[]model.Rule]()
	}
	return opaque
}

func elementType(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Slice {
		return t.Elem()
	}
	return opaque
}

// memberType is opaque for a field that t does not have.
func memberType(t reflect.Type, name string) reflect.Type {
	if t.Kind() == reflect.Map {
		return t.Elem()
	}
	if field, ok := fieldsOf(t)[name]; ok {
		return field
	}
	return opaque
}

var fieldCache sync.Map

// fieldsOf returns the types of a struct's fields by JSON name. It returns nil for any other type.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	if t.Kind() != reflect.Struct {
		return nil
	}
	if cached, ok := fieldCache.Load(t); ok {
		return cached.(map[string]reflect.Type)
	}
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "-":
		case name != "":
			fields[name] = field.Type
		case field.Anonymous:
			for name, embedded := range fieldsOf(shapeOf(field.Type, nil)) {
				if fields[name] == nil {
					fields[name] = embedded
				}
			}
		case field.IsExported():
			fields[field.Name] = field.Type
		}
	}
	fieldCache.Store(t, fields)
	return fields
}
