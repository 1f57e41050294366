package frameworks

import (
	"regexp"
	"strings"

	"github.com/thumper/thumper/model"
)

// temporary describes a queue that a framework uses for itself. Every field that is set must match. Bindings are not
// used, because such a queue is often gone before they are read.
type temporary struct {
	prefix, suffix, contains string
	autoDelete               bool
	// pattern is slow, so another field must exclude most queues.
	pattern *regexp.Regexp
	// word is what a glob must contain to apply to the queue.
	word string
}

var allTemporary = func() (all []temporary) {
	for i := range table {
		all = append(all, table[i].temporary...)
	}
	return all
}()

// IsTemporary reports whether a framework uses the queue for itself. The application's name is often part of such a
// queue's name, so the application's glob matches it by accident. A glob must contain word to apply to it.
func IsTemporary(d *model.Declaration) (is bool, word string) {
	name := d.ID.Name
	for i := range allTemporary {
		t := &allTemporary[i]
		if (d.AutoDelete || !t.autoDelete) && strings.HasPrefix(name, t.prefix) && strings.HasSuffix(name, t.suffix) &&
			strings.Contains(name, t.contains) && (t.pattern == nil || t.pattern.MatchString(name)) {
			return true, t.word
		}
	}
	return false, ""
}

func massTransitTemporary(beforeID string) *regexp.Regexp {
	return regexp.MustCompile(beforeID + `[a-z0-9]{26}(_error|_skipped)?$`)
}
