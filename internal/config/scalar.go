package config

import (
	"errors"
	"path/filepath"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// scalar fills a field that is written as one piece of text.
func (d decoder) scalar(e entry, f field, into reflect.Value) keyState {
	text, state := d.textOf(e, f)
	if state != set {
		return state
	}
	if f.secret {
		// Editors, echo and YAML's | all end the text with a line break.
		text = strings.TrimRight(text, "\r\n")
		if strings.ContainsAny(text, "\r\n") {
			return d.reject(e, "it holds more than one line")
		}
	}
	return d.parse(text, e, f, into)
}

// listFromFile reads a list from a file that holds one value on each line.
func (d decoder) listFromFile(e entry, f field, into reflect.Value) keyState {
	text, state := d.textOf(e, f)
	for line := range strings.FieldsSeq(text) {
		item := reflect.New(into.Type().Elem()).Elem()
		if d.parse(line, e, f, item) != set {
			return invalid
		}
		into.Set(reflect.Append(into, item))
	}
	return state
}

func (d decoder) parse(text string, e entry, f field, into reflect.Value) keyState {
	err := f.kind().parse(text, into)
	switch {
	case err == nil:
		return set
	case f.secret || f.kind().hidden || !e.inFile():
		return d.reject(e, err.Error())
	}
	// The text is shown as it is written, so that a variable shows its name and not its value.
	return d.reject(e, quote(e.value.Value)+": "+err.Error())
}

// textOf returns a value's text with its variables expanded, or the content of the file that it names.
func (d decoder) textOf(e entry, f field) (string, keyState) {
	if problem := quotingProblem(e.value, f); problem != "" {
		d.add(e.at, "%s %s", e.key, problem)
		return "", invalid
	}
	text, err := e.value.Value, error(nil)
	if e.inFile() {
		text, err = expand(text)
	}
	switch {
	case d.withoutSecrets && !e.inFile() && (f.secret || f.kind().hidden): // nothing is contacted
		return "", omitted
	case errors.Is(err, errUnset) && d.withoutSecrets && !d.essential:
		return "", omitted
	case err != nil:
		return "", d.reject(e, err.Error())
	case e.value.Value == "":
		return "", absent
	case text == "":
		return "", omitted
	case f.as != "file" && e.key == f.key:
		return text, set
	case d.withoutSecrets:
		return "", omitted
	case d.full(): // the load has failed, and reading more files would only cost time
		return "", invalid
	}
	content, err := d.read(relativeTo(e.at.source, text), maxSecretSize)
	switch {
	case err == nil && strings.TrimSpace(content) == "":
		return "", d.reject(e, "the file is empty")
	case err == nil:
		return content, set
	case e.inFile() && !filepath.IsAbs(text):
		return "", d.reject(e, err.Error()+" (the path starts from this file's folder)")
	}
	return "", d.reject(e, err.Error())
}

// secretFile returns the path that a secret was read from, or "" if it did not come from a *_file key.
func secretFile(e entry, f field, state keyState) string {
	if state != set || e.key == f.key {
		return ""
	}
	path := e.value.Value
	if e.inFile() {
		path, _ = expand(path) // textOf has expanded it without an error
	}
	return relativeTo(e.at.source, path)
}

// quotingProblem explains how YAML has read a value differently from what its writer meant.
func quotingProblem(n *yaml.Node, f field) string {
	noSpaceAfterHash := len(n.LineComment) > 1 && n.LineComment[1] != ' '
	switch {
	case n.Kind == yaml.MappingNode && n.Style&yaml.FlowStyle != 0:
		return "takes one value; put one that starts with { in quotes"
	case n.Kind != yaml.ScalarNode:
		return "takes one value, not a list or more keys"
	case isNull(n) && (n.LineComment != "" || f.key == "channel"):
		return `has no value, because # starts a comment; put the value in quotes, as in "#alerts"`
	case isNull(n) && n.Value == "" && n.Anchor == "":
		return "has no value"
	case isNull(n):
		return "has no value; put one that is null or ~, or starts with &, in quotes"
	case n.Style != 0:
		return ""
	case f.secret && noSpaceAfterHash && !strings.HasSuffix(n.Value, "}"):
		return "is cut short by a #, which starts a comment; put the value in quotes, or a space after the #"
	case strings.TrimSpace(n.Value) != n.Value:
		return "starts or ends with a no-break space; remove it"
	case strings.IndexAny(n.Value, "“”„‘’«") == 0:
		return `starts with a typographic quote; use a plain "`
	}
	return ""
}
