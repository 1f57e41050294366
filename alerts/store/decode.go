package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/thumper/thumper/model"
)

// Loaded is the result of a Writer's Load. Through it, Decode tells the Writer what it must keep.
type Loaded struct {
	Records Records
	// newer is nil if nothing is to be kept.
	newer map[string]*newerRecord
}

// Usable is implemented by records that may mean something else once their unknown rules are left out.
type Usable interface {
	// Usable reports whether this version may act on what is left. It is called only if something was left out.
	Usable() bool
}

var rejectUnknownFields = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv2.RejectUnknownMembers(true))

// Decode sets into to a new map of the decoded records under prefix.
//
// It leaves out what only a newer version knows: unknown fields, each element of a list or map that
// names an unknown rule, and records that are then not Usable. The Writer keeps all of these in the store.
func Decode[T any](from Loaded, prefix string, into *map[string]*T) error {
	*into = map[string]*T{}
	for key, text := range from.Records {
		if !strings.HasPrefix(key, prefix) {
			continue
		}
		value, usable := new(T), true
		if jsonv2.Unmarshal(text, value, rejectUnknownFields) != nil {
			var err error
			value = new(T)
			if usable, err = decodeKnown(text, value); err != nil {
				return fmt.Errorf("record %q: %w", key, err)
			}
			if from.newer != nil {
				from.newer[key] = &newerRecord{goType: reflect.TypeFor[T](), text: text}
			}
		}
		if usable {
			(*into)[key] = value
		}
	}
	return nil
}

// decodeKnown decodes the part of text that this version knows. into is a pointer.
func decodeKnown(text []byte, into any) (usable bool, err error) {
	if err := json.Unmarshal(text, into); !errors.Is(err, model.ErrUnknownRule) {
		return true, err
	}
	tree, err := parse(text)
	if err != nil {
		return false, err
	}
	target := reflect.ValueOf(into).Elem()
	target.SetZero()
	known, ok := withoutUnknownRules(target.Type(), tree)
	if !ok {
		return false, nil
	}
	if err := convert(known, into); err != nil {
		return false, err
	}
	record, ok := into.(Usable)
	return !ok || record.Usable(), nil
}
