package fakeapi

import (
	"io"
	"slices"
	"strconv"
	"strings"
)

// column is one field of a listing's entries.
type column struct {
	// name is "group.field" for a field of a nested object. A group's columns must be adjacent.
	name string
	// value appends entry i's JSON, or nothing if the entry lacks the field.
	value func(out []byte, i int) []byte
}

// listing is a reply that is generated while it is sent, so that its size costs no memory.
type listing struct {
	from, to int
	columns  []column
	// single is for a reply that is one entry, not a list.
	single bool
}

func raw(name, json string) column {
	return column{name, func(out []byte, _ int) []byte { return append(out, json...) }}
}

// text is for the inventory's own names, which need no escaping.
func text(name string, value func(i int) string) column {
	return column{name, func(out []byte, i int) []byte { return append(append(append(out, '"'), value(i)...), '"') }}
}

// absent is the value of a number that an entry does not have.
const absent = -1

// number leaves the field out where value returns absent.
func number(name string, value func(i int) int64) column {
	return column{name, func(out []byte, i int) []byte {
		if n := value(i); n != absent {
			return strconv.AppendInt(out, n, 10)
		}
		return out
	}}
}

// selectedColumn is a column that was asked for, with its keys ready to write.
type selectedColumn struct {
	column
	group, key string
}

func (l listing) selectColumns(columns string) (selected []selectedColumn) {
	asked := strings.Split(columns, ",")
	for _, c := range l.columns {
		group, name, nested := strings.Cut(c.name, ".")
		switch {
		case columns != "" && !slices.Contains(asked, c.name) && !slices.Contains(asked, group):
		case nested:
			selected = append(selected, selectedColumn{c, `"` + group + `":{`, `"` + name + `":`})
		default:
			selected = append(selected, selectedColumn{c, "", `"` + c.name + `":`})
		}
	}
	return selected
}

// write sends the columns that a columns= parameter names, or all. It stops at the first write error.
func (l listing) write(w io.Writer, columns string) {
	const chunk = 64 << 10
	selected, out := l.selectColumns(columns), make([]byte, 0, 2*chunk)
	if !l.single {
		out = append(out, '[')
	}
	for i := l.from; i < l.to; i++ {
		if i > l.from {
			out = append(out, ',')
		}
		out = appendEntry(out, selected, i)
		if len(out) >= chunk {
			if _, err := w.Write(out); err != nil {
				return
			}
			out = out[:0]
		}
	}
	if !l.single {
		out = append(out, ']')
	}
	_, _ = w.Write(out)
}

func appendEntry(out []byte, selected []selectedColumn, i int) []byte {
	out = append(out, '{')
	open := ""
	for _, c := range selected {
		before := len(out)
		if open != "" && c.group != open {
			out = append(out, '}')
		}
		if out[len(out)-1] != '{' {
			out = append(out, ',')
		}
		if c.group != open {
			out = append(out, c.group...)
		}
		out = append(out, c.key...)
		if filled := c.value(out, i); len(filled) > len(out) {
			out, open = filled, c.group
		} else {
			out = out[:before]
		}
	}
	if open != "" {
		out = append(out, '}')
	}
	return append(out, '}')
}
