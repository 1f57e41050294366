package config

import (
	"cmp"
	"errors"
	"path/filepath"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// scalar fills a field that is written as one piece of text.
func (d decoder) scalar(e entry, f field, into reflect.Value) outcome {
	text, got := d.textOf(e, f)
	if got != stated {
		return got
	}
	if f.secret {
		// Editors, echo and YAML's | all end the text with a line break.
		text = strings.TrimRight(text, "\r\n")
		if strings.ContainsAny(text, "\r\n") {
			d.add(d.at(e.key), "%s holds more than one line", e.key.Value)
			return refused
		}
	}
	return d.parse(text, e, f, into)
}

// listFromFile reads a list from a file that holds one value on each line.
func (d decoder) listFromFile(e entry, f field, into reflect.Value) outcome {
	text, got := d.textOf(e, f)
	if got != stated {
		return got
	}
	for line := range strings.FieldsSeq(text) {
		item := reflect.New(into.Type().Elem()).Elem()
		if d.parse(line, e, f, item) != stated {
			return refused
		}
		into.Set(reflect.Append(into, item))
	}
	return stated
}

func (d decoder) parse(text string, e entry, f field, into reflect.Value) outcome {
	k := kinds[f.as]
	value, err := k.parse(text)
	switch {
	case err == nil:
		into.Set(value.Convert(into.Type()))
		return stated
	case f.secret || k.hidden:
		d.add(d.at(e.value), "%s: %v", e.key.Value, err)
	default:
		// As written, so that a variable shows its name and not its value.
		d.add(d.at(e.value), "%s: %s: %v", e.key.Value, quote(e.value.Value), err)
	}
	return refused
}

// textOf gives a value's text, with variables filled in, or the content of the file that it names.
func (d decoder) textOf(e entry, f field) (string, outcome) {
	key := e.key.Value
	if slip := misquoted(e, f); slip != "" {
		d.add(position{d.file, max(e.key.Line, e.value.Line)}, "%s %s", key, slip)
		return "", refused
	}
	text, err := expand(e.value.Value)
	switch {
	case errors.Is(err, errUnset) && d.withoutSecrets && !d.essential:
		return "", waived
	case err != nil:
		d.add(d.at(e.value), "%s: %v", key, err)
		return "", refused
	case e.value.Value == "":
		return "", absent
	case text == "":
		return "", waived
	case f.as != "file" && key == f.key:
		return text, stated
	case d.withoutSecrets:
		return "", waived
	case d.full(): // the load has failed, and reading on would only cost time
		return "", refused
	}
	content, err := d.read(beside(d.file, text), maxSecretSize)
	if err == nil && strings.TrimSpace(content) == "" {
		err = errors.New("the file is empty")
	}
	if err == nil {
		return content, stated
	}
	if filepath.IsAbs(text) {
		d.add(d.at(e.value), "%s: %v", key, err)
	} else {
		d.add(d.at(e.value), "%s: %v (the path starts from this file's folder)", key, err)
	}
	return "", refused
}

// misquoted says how YAML has read a value otherwise than its writer meant.
func misquoted(e entry, f field) string {
	n := e.value
	comment := cmp.Or(n.LineComment, e.key.LineComment)
	touching := len(comment) > 1 && comment[1] != ' '
	switch {
	case n.Kind == yaml.MappingNode && n.Style&yaml.FlowStyle != 0:
		return "takes one value; put one that starts with { in quotes"
	case n.Kind != yaml.ScalarNode:
		return "takes one value, not a list or more keys"
	case isNull(n) && (comment != "" || f.key == "channel"):
		return `has no value, since # starts a comment; put the value in quotes, as in "#alerts"`
	case isNull(n) && n.Value == "" && n.Anchor == "":
		return "has no value"
	case isNull(n):
		return "has no value; put one that is null or ~, or starts with &, in quotes"
	case n.Style != 0:
		return ""
	case f.secret && touching && !strings.HasSuffix(n.Value, "}"):
		return "is cut short by a #, which starts a comment; put the value in quotes, or a space after the #"
	case strings.TrimSpace(n.Value) != n.Value:
		return "starts or ends with a no-break space; remove it"
	case strings.IndexAny(n.Value, "“”„‘’«") == 0:
		return `starts with a typographic quote; use a plain "`
	}
	return ""
}
