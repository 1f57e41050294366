package config

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/knadh/koanf/providers/confmap"
	"github.com/knadh/koanf/providers/env/v2"
	"github.com/knadh/koanf/v2"
	"go.yaml.in/yaml/v3"
)

// leaf is what koanf holds for one key. It is not decoded yet, so that an error can still say
// where the value came from. The tag stops koanf from making a deep copy, which drops private fields.
type leaf struct {
	Entry *entry `copy:"shallow"`
}

// literalLeaf is a value that does not come from a file. Several texts make a list.
func literalLeaf(source, path string, texts ...string) leaf {
	value := &yaml.Node{Kind: yaml.SequenceNode}
	for _, text := range texts {
		value.Content = append(value.Content, textNode(text))
	}
	if len(texts) == 1 {
		value = value.Content[0]
	}
	return leaf{&entry{key: path[strings.LastIndex(path, ".")+1:], at: position{source: source}, value: value}}
}

// mergeLayers merges the defaults, the main file, the THUMPER_* variables and --url. A later layer wins.
func (d decoder) mergeLayers(file entry) (entry, error) {
	defaults, flags := map[string]any{}, map[string]any{}
	for _, v := range variables {
		if v.defaultText != "" && !v.onlyWithoutFile() {
			defaults[v.path] = literalLeaf("", v.path, v.defaultText)
		}
	}
	if d.path == "" {
		defaults["owners.name"] = literalLeaf("", "name", defaultName)
	}
	if d.path == "" && d.withoutSecrets {
		defaults[urlPath] = literalLeaf("", urlPath, "") // the key is required, but its value is not read
	}
	if d.urlFlag != "" {
		flags[urlPath] = literalLeaf("--url", urlPath, d.urlFlag)
	}
	k := koanf.New(".")
	fromVariable := func(name, value string) (string, any) {
		v, use := d.findVariable(name, value)
		if !use {
			return "", nil
		}
		k.Delete(v.replaces)
		return v.path, literalLeaf(name, v.path, v.split(value)...)
	}
	err := errors.Join(
		k.Load(confmap.Provider(defaults, "."), nil),
		k.Load(confmap.Provider(d.fileLayer(file, reflect.TypeFor[mainFile]()), ""), nil),
		k.Load(env.Provider(".", env.Opt{Prefix: variablePrefix, TransformFunc: fromVariable}), nil),
		k.Load(confmap.Provider(flags, "."), nil),
	)
	merged := entryOf("", k.Raw())
	merged.at = file.at
	if d.path == "" && !d.withoutSecrets && !k.Exists(urlPath) {
		const help = "give --config FILE (or set THUMPER_CONFIG), or --url http://user:password@host:15672 " +
			"(or set THUMPER_URL); thumper init writes a config"
		err = errors.New(strings.Join(append(d.notes, help), "\n"))
	}
	return merged, err
}

// fileLayer turns a mapping into nested maps, so that a variable replaces one key and
// not its whole section. A list stays one leaf, because koanf cannot merge lists.
func (d decoder) fileLayer(mapping entry, section reflect.Type) map[string]any {
	layer := map[string]any{}
	for _, e := range d.entries(mapping) {
		f, known := findField(fieldsOf(section), e.key)
		switch {
		case !known || !f.isSection(f.Type):
			layer[e.key] = leaf{&e}
		case d.checkTag(e) && d.checkMapping(e, fieldsOf(f.Type)):
			layer[e.key] = d.fileLayer(e, f.Type)
		}
	}
	return layer
}

// entryOf turns koanf's nested maps back into entries. A section starts where one of its keys is.
func entryOf(key string, value any) entry {
	layer, isSection := value.(map[string]any)
	if !isSection {
		return *value.(leaf).Entry
	}
	section := entry{key: key}
	for _, name := range slices.Sorted(maps.Keys(layer)) {
		child := entryOf(name, layer[name])
		section.at, section.children = cmp.Or(section.at, child.at), append(section.children, child)
	}
	return section
}
