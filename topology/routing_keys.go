package topology

import (
	"slices"
	"strconv"
	"strings"
)

// key is one routing key, or all the keys that a topic pattern matches.
type key struct {
	text    string
	pattern bool
}

var anyKey = key{text: "#", pattern: true}

// topicKeys returns the keys that a topic binding matches.
func topicKeys(binding string) key {
	for word := range strings.SplitSeq(binding, ".") {
		if word == "*" || word == "#" {
			return key{text: binding, pattern: true}
		}
	}
	return key{text: binding}
}

func (k key) String() string {
	switch {
	case k == anyKey:
		return "any key"
	case k.pattern:
		return "keys " + strconv.Quote(k.text)
	}
	return "key " + strconv.Quote(k.text)
}

// words splits a key as a topic exchange does: the empty key has no word.
func words(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(text, ".")
}

// patternIncludes reports whether the topic pattern outer matches every key that inner matches.
func patternIncludes(outer, inner string) bool {
	if outer == inner || outer == "#" {
		return true
	}
	out, in := words(outer), words(inner)
	o, i, hash, absorbed := 0, 0, -1, 0
	for i < len(in) {
		switch {
		case o < len(out) && out[o] == "#":
			hash, absorbed = o, i
			o++
		case o < len(out) && in[i] != "#" && (out[o] == "*" || out[o] == in[i]):
			o, i = o+1, i+1
		case hash >= 0:
			absorbed++
			o, i = hash+1, absorbed
		default:
			return false
		}
	}
	return !slices.ContainsFunc(out[o:], func(word string) bool { return word != "#" })
}
