package store

import (
	"encoding/json"
	"reflect"
)

// Identified is implemented by the elements of a stored list, so that
// each keeps its unknown fields when its values or its position change.
// Other elements keep them if they are unchanged, or else if the list's length is.
type Identified interface {
	// LedgerID differs from those of the list's other elements.
	LedgerID() string
}

// newerRecord is a stored record that has fields or rules which this version does not know.
type newerRecord struct {
	goType reflect.Type
	text   []byte
}

// rewrite returns ours, with the unknown parts of the stored record added.
func (r *newerRecord) rewrite(ours []byte) ([]byte, error) {
	stored, err := parse(r.text)
	if err != nil {
		return nil, err
	}
	value, err := parse(ours)
	if err != nil {
		return nil, err
	}
	return json.Marshal(merge(r.goType, stored, value))
}

// remainder returns what stays of the record when this version deletes it, or nil. That
// is its unknown rules, if they alone make a record that only a newer version can use.
func (r *newerRecord) remainder() ([]byte, error) {
	stored, err := parse(r.text)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(onlyUnknownElements(r.goType, stored))
	if err != nil {
		return nil, err
	}
	if usable, err := decodeKnown(text, reflect.New(r.goType).Interface()); usable || err != nil {
		return nil, err
	}
	return text, nil
}

// onlyUnknownElements removes the known elements from each list that has unknown ones. It changes value.
func onlyUnknownElements(t reflect.Type, value tree) tree {
	t = shapeOf(t, value)
	switch value := value.(type) {
	case list:
		if unknown := mergeList(elementType(t), value, nil); len(unknown) > 0 {
			return unknown
		}
	case object:
		for name, member := range value {
			value[name] = onlyUnknownElements(memberType(t, name), member)
		}
	}
	return value
}

// merge adds the unknown parts of stored to ours, which it changes. ours is nil if we have left the value out.
func merge(goType reflect.Type, stored, ours tree) tree {
	t := shapeOf(goType, stored)
	if t == opaque {
		return ours
	}
	switch stored := stored.(type) {
	case list:
		elements, _ := ours.(list)
		if merged := mergeList(elementType(t), stored, elements); len(merged) > 0 {
			return merged
		}
	case object:
		members, ok := ours.(object)
		if !ok && t.Kind() == reflect.Struct {
			if known, ok := decodeAs(goType, stored); ok && !known.Elem().IsZero() {
				return ours // we have cleared it, and its unknown fields go with it
			}
		}
		if merged := mergeObject(t, stored, members); len(merged) > 0 {
			return merged
		}
	}
	return ours
}

func mergeObject(t reflect.Type, stored, ours object) object {
	if ours == nil {
		ours = object{}
	}
	for name, member := range stored {
		_, known := fieldsOf(t)[name]
		if t.Kind() == reflect.Map {
			_, known = withoutUnknownRules(t.Elem(), member)
			known = known && !isUnknownRule(t.Key(), name)
		}
		if known {
			if merged := merge(memberType(t, name), member, ours[name]); merged != nil {
				ours[name] = merged
			}
		} else if _, replaced := ours[name]; !replaced {
			ours[name] = member
		}
	}
	return ours
}

// mergeList merges each stored element into the same one of ours, and appends those that name an unknown rule.
func mergeList(t reflect.Type, stored, ours list) list {
	positions := map[string][]int{}
	for i, element := range ours {
		id, _ := identify(t, element)
		positions[id] = append(positions[id], i)
	}
	var unknown list
	// changed holds the elements without a match, by their position among the known ones.
	changed := map[int]tree{}
	merged := make([]bool, len(ours))
	for i, element := range stored {
		switch id, known := identify(t, element); {
		case !known:
			unknown = append(unknown, element)
		case len(positions[id]) > 0:
			j := positions[id][0]
			ours[j], merged[j], positions[id] = merge(t, element, ours[j]), true, positions[id][1:]
		default:
			changed[i-len(unknown)] = element
		}
	}
	identified := reflect.PointerTo(shapeOf(t, nil)).Implements(reflect.TypeFor[Identified]())
	if !identified && len(stored)-len(unknown) == len(ours) {
		for j, element := range changed {
			if !merged[j] {
				ours[j] = merge(t, element, ours[j])
			}
		}
	}
	return append(ours, unknown...)
}

// identify returns an element's LedgerID, or else all of its known content. It returns false for an unknown rule.
func identify(t reflect.Type, element tree) (id string, known bool) {
	value, known := decodeAs(shapeOf(t, nil), element)
	if !known {
		return "", false
	}
	if identified, ok := value.Interface().(Identified); ok {
		return identified.LedgerID(), true
	}
	text, _ := json.Marshal(value.Interface()) // it has just been decoded
	return string(text), true
}

// decodeAs returns a pointer to the known part of value. It returns false if there is none.
func decodeAs(t reflect.Type, value tree) (reflect.Value, bool) {
	known, ok := withoutUnknownRules(t, value)
	pointer := reflect.New(t)
	return pointer, ok && convert(known, pointer.Interface()) == nil
}
