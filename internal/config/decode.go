package config

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// decoder fills the sections from entries. It parses every value from its
// text, so the types that YAML guesses (for 0123, 1e3 or no) change nothing.
type decoder struct {
	*loader
	// essential is set inside essentialKeys.
	essential bool
}

// essentialKeys decide how queues are checked, so LoadWithoutSecrets needs their variables too.
var essentialKeys = []string{
	"contracts", "defaults", "include", "default_owner", "name", "owner", "cluster", "vhosts",
}

// section fills a struct that embeds parsedKeys.
func (d decoder) section(e entry, into reflect.Value) keyState {
	fields := fieldsOf(into.Type())
	if !d.checkMapping(e, fields) {
		return invalid
	}
	applyDefaults(into)
	s := into.Addr().Interface().(interface{ parsed() *parsedKeys }).parsed()
	*s = parsedKeys{start: e.valueAt(), keys: map[string]keyInfo{}}
	hasUnknownKeys := false
	for _, child := range d.entries(e) {
		f, known := findField(fields, child.key)
		switch {
		case e.key == "" && strings.HasPrefix(child.key, "x-"): // a place for anchors
		case !known:
			d.unknownKey(child, e.key == "", fields)
			hasUnknownKeys = true
		case s.isGiven(f.key):
			d.add(child.at, "%s is set twice; it is also set at %s", f.key, s.at(f.key))
		default:
			inner := d
			inner.essential = f.key != "runbook" && (d.essential || slices.Contains(essentialKeys, f.key))
			state := inner.value(child, f, into.FieldByIndex(f.Index))
			s.keys[f.key] = keyInfo{at: child.at, state: state, file: secretFile(child, f, state)}
		}
	}
	for _, f := range fields {
		switch {
		case !f.required || s.isGiven(f.key):
		case hasUnknownKeys: // one of them is probably this key, misspelled
			s.keys[f.key] = keyInfo{at: s.start, state: invalid}
		default:
			d.add(s.at(f.key), "%s: %s is required", e.key, f.key)
		}
	}
	return set
}

func (d decoder) checkMapping(e entry, fields []field) bool {
	if e.value == nil || e.value.Kind == yaml.MappingNode || isNull(e.value) {
		return true
	}
	example := fields[max(slices.IndexFunc(fields, func(f field) bool { return f.required }), 0)]
	d.add(e.valueAt(), "%s must hold keys with values, such as %s: …", cmp.Or(e.key, "the file"), example.key)
	return false
}

func (d decoder) checkTag(e entry) bool {
	if e.value == nil || strings.HasPrefix(e.value.ShortTag(), "!!") && e.value.Tag != "!!binary" {
		return true
	}
	d.add(e.valueAt(), "%s: ! starts a YAML tag; put the value in quotes", e.key)
	return false
}

var keyLike = regexp.MustCompile(`^[\pL\p{Zs}0-9_.-]+$`)

// isBareFlowKey reports whether e is a key without a colon, inside { }.
func isBareFlowKey(e entry) bool { return isNull(e.value) && e.value.Style == yaml.FlowStyle }

// unknownKey does not repeat text that only YAML takes for a key, because it may be part of a password.
func (d decoder) unknownKey(e entry, topLevel bool, fields []field) {
	_, inMainFile := findField(fieldsOf(reflect.TypeFor[mainFile]()), e.key)
	switch {
	case isBareFlowKey(e):
		d.add(e.at, "inside { }, a comma ends a value and a colon needs a space after it; "+
			`put a value such as "5,000" in quotes`)
	case !keyLike.MatchString(e.key):
		d.add(e.at, "this is not a key; check the line's colons, quotes and indentation")
	case strings.ContainsRune(e.key, '\u00a0'):
		d.add(e.at, noBreakSpaceHint)
	case inMainFile && topLevel:
		d.add(e.at, "%s belongs in the main file; an included file holds only owners, contracts and apps", e.key)
	default:
		d.unknown(e.at, "key", e.key, keysOf(fields))
	}
}

// value fills one field, or one item of it.
func (d decoder) value(e entry, f field, into reflect.Value) keyState {
	switch {
	case !d.checkTag(e):
		return invalid
	case f.isScalar(into.Type()):
		return d.scalar(e, f, into)
	case into.Kind() == reflect.Slice:
		return d.list(e, f, into)
	case into.Type() == reflect.TypeFor[ruleSections]():
		return d.rules(e, into)
	case into.Kind() == reflect.Map:
		return d.labels(e, into)
	case into.Kind() == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	return d.section(e, into)
}

// list takes a sequence, or one value. It keeps only the valid items.
func (d decoder) list(e entry, f field, into reflect.Value) keyState {
	scalars := f.isScalar(into.Type().Elem())
	items := []entry{e}
	switch {
	case e.value == nil:
	case !e.inFile() && f.kind().hidden && !d.withoutSecrets && hasCommaInPassword(e.value.Content):
		return d.reject(e, "a comma separates two URLs; write a comma in a password as %2C")
	case scalars && e.key == f.key && !isFlatList(e.value):
		return d.reject(e, listHint(f))
	case e.value.Kind == yaml.SequenceNode:
		items = nil
		for _, n := range e.value.Content {
			items = append(items, e.child(e.key, n))
		}
	case !scalars && isNull(e.value):
		return absent
	case scalars && e.key != f.key:
		return d.listFromFile(e, f, into)
	case scalars && e.value.Style == 0 && strings.Contains(e.value.Value, ", "):
		return d.reject(e, "write several values as a list, [a, b], or put one that holds a comma in quotes")
	}
	if len(items) == 0 && f.required {
		return absent
	}
	result := set
	for _, item := range items {
		decoded := reflect.New(into.Type().Elem()).Elem()
		state := d.value(item, f, decoded)
		switch state {
		case set:
			into.Set(reflect.Append(into, decoded))
		case absent:
			state = d.reject(item, "the list holds an empty value")
		}
		result = max(result, state)
	}
	if result == omitted && into.Len() > 0 {
		return set
	}
	return result
}

// isFlatList reports whether n is one value, or a list of single values.
func isFlatList(n *yaml.Node) bool {
	nested := func(item *yaml.Node) bool { return cmp.Or(item.Alias, item).Kind != yaml.ScalarNode }
	return n.Kind != yaml.MappingNode && !slices.ContainsFunc(n.Content, nested)
}

// listHint says how to write the value of a key that takes a list.
func listHint(f field) string {
	if choices := f.kind().choices; choices != nil {
		return "write a list of names, such as [" + strings.Join(choices[:2], ", ") + "]"
	}
	return `write a list of values, such as [a, b]; put a value in quotes if it starts with { or [, or holds ": "`
}

// hasCommaInPassword reports whether a variable's URLs were split in the middle of their credentials.
func hasCommaInPassword(urls []*yaml.Node) bool {
	return len(urls) > 1 && slices.ContainsFunc(urls[1:], func(n *yaml.Node) bool {
		return strings.Contains(n.Value, "@") && !strings.Contains(n.Value, "://")
	})
}

var mapExamples = map[string]string{"labels": "job: checkout", "params": "audience: rabbitmq"}

func (d decoder) labels(e entry, into reflect.Value) keyState {
	if !e.inFile() {
		return d.labelsFromVariable(e, into)
	}
	if e.value.Kind != yaml.MappingNode || len(e.value.Content) == 0 {
		return d.reject(e, "write names with values, such as "+mapExamples[e.key])
	}
	labels := map[string]string{}
	for _, label := range d.entries(e) {
		var value string
		d.value(label, field{key: label.key}, reflect.ValueOf(&value).Elem())
		labels[label.key] = value
	}
	into.Set(reflect.ValueOf(labels))
	return set
}

// labelsFromVariable reads name=value pairs that are separated by commas.
func (d decoder) labelsFromVariable(e entry, into reflect.Value) keyState {
	labels := map[string]string{}
	for _, pair := range listSeparator.Split(strings.TrimSpace(e.value.Value), -1) {
		name, value, found := strings.Cut(pair, "=")
		if !found || name == "" {
			return d.reject(e, "write name=value, with a comma between two pairs")
		}
		labels[name] = value
	}
	into.Set(reflect.ValueOf(labels))
	return set
}

// reject reports a problem with a value. The name of a variable or flag already says which key it is.
func (d decoder) reject(e entry, problem string) keyState {
	if e.inFile() {
		problem = e.key + ": " + problem
	}
	d.add(e.valueAt(), "%s", problem)
	return invalid
}
