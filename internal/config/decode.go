package config

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// decoder fills the sections from one file's YAML nodes. It reads every value
// from its text, so YAML's guesses at types (0123, 1e3, no) change nothing.
type decoder struct {
	*loader
	file string
	// essential is set within keys that decide how queues are judged.
	essential bool
}

var essentialKeys = []string{"contracts", "defaults", "include", "default_owner", "name", "owner", "cluster", "vhosts"}

func (d decoder) at(n *yaml.Node) position { return position{d.file, n.Line} }

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// entry is a key with its value.
type entry struct {
	key, value *yaml.Node
	inFlow     bool
}

// entries lists a mapping's own keys, then those that << merges in.
func (d decoder) entries(n *yaml.Node) (all []entry) {
	lines := map[string]int{}
	var merged []*yaml.Node
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := resolve(pair[0]), resolve(pair[1])
		switch first, seen := lines[key.Value]; {
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case seen && !isNull(value):
			d.add(d.at(key), "%s is set twice; the first is on line %d", quote(key.Value), first)
		default:
			lines[key.Value] = key.Line
			all = append(all, entry{key, value, n.Style&yaml.FlowStyle != 0})
		}
	}
	for _, source := range merged {
		if resolve(source).Kind != yaml.MappingNode {
			d.add(d.at(source), "<< takes the alias of a mapping, as in <<: *name")
			continue
		}
		for _, e := range d.entries(resolve(source)) {
			if _, seen := lines[e.key.Value]; !seen {
				lines[e.key.Value] = e.key.Line
				all = append(all, e)
			}
		}
	}
	return all
}

// section fills a struct. name is the key that it stands under; a file has none.
func (d decoder) section(n *yaml.Node, name string, into reflect.Value) outcome {
	fields := fieldsOf(into.Type())
	w := into.Addr().Interface().(interface{ origin() *written }).origin()
	*w = written{start: d.at(n), keys: map[string]mark{}}
	if n.Kind != yaml.MappingNode && !isNull(n) {
		d.add(d.at(n), "%s must hold keys with values, such as %s: …", cmp.Or(name, "the file"), example(fields))
		return refused
	}
	strays := false
	for _, e := range d.entries(n) {
		f, known := findField(fields, e.key.Value)
		switch {
		case name == "" && strings.HasPrefix(e.key.Value, "x-"): // a place for anchors
		case !known:
			d.stray(e, name, fields)
			strays = true
		case w.has(f.key):
			d.add(d.at(e.key), "%s is set twice; the first is on line %d", f.key, w.at(f.key).line)
		default:
			within := d
			within.essential = f.key != "runbook" && (d.essential || slices.Contains(essentialKeys, f.key))
			w.keys[f.key] = mark{d.at(e.key), within.value(e, f, into.FieldByIndex(f.Index))}
		}
	}
	for _, f := range fields {
		switch {
		case !f.required || w.has(f.key):
		case strays: // most likely the key, misspelt
			w.keys[f.key] = mark{w.start, refused}
		default:
			d.add(w.at(f.key), "%s: %s is required", name, f.key)
		}
	}
	return stated
}

func example(fields []field) string {
	return fields[max(slices.IndexFunc(fields, func(f field) bool { return f.required }), 0)].key
}

var keyLike = regexp.MustCompile(`^[\pL\p{Zs}0-9_.-]+$`)

// stray reports an unknown key. What only looks like a key to YAML may be part
// of a password, and is not repeated.
func (d decoder) stray(e entry, section string, fields []field) {
	_, mainOnly := findField(fieldsOf(reflect.TypeFor[mainFile]()), e.key.Value)
	switch {
	case e.inFlow && isNull(e.value):
		d.add(d.at(e.key), "inside { }, a comma ends a value and a colon needs a space after it; put a value such as \"5,000\" in quotes")
	case !keyLike.MatchString(e.key.Value):
		d.add(d.at(e.key), "this is no key; check the line's colons, quotes and indentation")
	case strings.ContainsRune(e.key.Value, '\u00a0'):
		d.add(d.at(e.key), "the line holds a no-break space; replace it with a plain one")
	case mainOnly && section == "":
		d.add(d.at(e.key), "%s belongs in the main file; an included file holds only owners, contracts and apps", e.key.Value)
	default:
		d.unknown(d.at(e.key), "key", e.key.Value, keysOf(fields))
	}
}

// value fills one field, or one item of it.
func (d decoder) value(e entry, f field, into reflect.Value) outcome {
	if !strings.HasPrefix(e.value.ShortTag(), "!!") || e.value.Tag == "!!binary" {
		d.add(d.at(e.value), "%s: ! starts a YAML tag; put the value in quotes", e.key.Value)
		return refused
	}
	switch {
	case f.isScalar(into.Type()):
		return d.scalar(e, f, into)
	case into.Kind() == reflect.Slice:
		return d.list(e, f, into)
	case into.Kind() == reflect.Map:
		return d.labels(e, into)
	case into.Kind() == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	return d.section(e.value, f.key, into)
}

// list takes a sequence, or one value. It keeps only the items that are sound.
func (d decoder) list(e entry, f field, into reflect.Value) outcome {
	scalars := f.isScalar(into.Type().Elem())
	items := []*yaml.Node{e.value}
	switch {
	case e.value.Kind == yaml.SequenceNode:
		items = e.value.Content
	case isNull(e.value) && !scalars:
		return absent
	case scalars && f.secret && e.key.Value != f.key:
		return d.listFromFile(e, f, into)
	}
	if len(items) == 0 && f.required {
		return absent
	}
	result := stated
	for _, n := range items {
		n = resolve(n)
		item := reflect.New(into.Type().Elem()).Elem()
		if scalars && e.value.Kind != yaml.SequenceNode && n.Style == 0 && strings.Contains(n.Value, ", ") {
			d.add(d.at(n), "%s: write several values as a list, [a, b], or put one that holds a comma in quotes", f.key)
			return refused
		}
		switch got := d.value(entry{key: e.key, value: n}, f, item); got {
		case stated:
			into.Set(reflect.Append(into, item))
		case absent:
			d.add(d.at(n), "%s holds an empty value", f.key)
			result = refused
		default:
			result = max(result, got)
		}
	}
	if result == waived && into.Len() > 0 {
		return stated
	}
	return result
}

func (d decoder) labels(e entry, into reflect.Value) outcome {
	if e.value.Kind != yaml.MappingNode || len(e.value.Content) == 0 {
		d.add(d.at(e.key), "%s must hold names with values, such as job: checkout", e.key.Value)
		return refused
	}
	labels := map[string]string{}
	for _, label := range d.entries(e.value) {
		var value string
		d.value(label, field{key: label.key.Value}, reflect.ValueOf(&value).Elem())
		labels[label.key.Value] = value
	}
	into.Set(reflect.ValueOf(labels))
	return stated
}
