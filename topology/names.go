package topology

import (
	"strings"
)

// hint is what a queue's name suggests. Names decide only what the wiring leaves open.
type hint uint8

const (
	noHint hint = iota
	retryHint
	// failureHint is weak, because payment.failed may as well be an event.
	failureHint
	deadLetterHint
)

func (h hint) dead() bool { return h >= failureHint }

// readNames gives each queue its hint and its namesake.
func (v *vhost) readNames() {
	for _, q := range v.queues {
		if !q.watched {
			continue
		}
		var before, after string
		q.hint, before, after = readName(q.ID.Name)
		if q.hint == noHint {
			continue
		}
		if before == "" {
			before = strings.TrimLeft(after, separators)
		}
		if namesake := v.byName[strings.TrimRight(before, separators)]; namesake != nil && namesake.watched {
			q.namesake = namesake
		}
		if q.hint.dead() && v.topology != nil && !v.topology.Covers(q.ID) {
			v.expecting = true
		}
	}
}

const separators = ".-_:/ "

// readName finds the last telling word of a name, and the text on either side of it.
func readName(name string) (h hint, before, after string) {
	for start := 0; start < len(name); {
		end := wordEnd(name, start)
		if found := readWord(name[start:end], name[end:]); found != noHint {
			h, before, after = found, name[:start], name[end:]
		}
		start = end
	}
	return h, before, after
}

// wordEnd returns where a run of letters ends. A capital after a small letter starts a new one.
func wordEnd(name string, start int) int {
	small := func(c byte) bool { return 'a' <= c && c <= 'z' }
	letter := func(c byte) bool { return small(c | ' ') }
	end := start + 1
	for letter(name[start]) && end < len(name) && letter(name[end]) && (small(name[end]) || !small(name[end-1])) {
		end++
	}
	return end
}

func readWord(word, rest string) hint {
	var lower [len("deadletterqueue")]byte
	if len(word) < 3 || len(word) > len(lower) {
		return noHint
	}
	for i := range len(word) {
		lower[i] = word[i] | ' '
	}
	switch string(lower[:len(word)]) {
	case "retry", "retries", "wait", "delay", "delayed", "backoff":
		return retryHint
	case "error", "errors", "failed", "failure", "failures", "skipped", "parking", "parkinglot", "parked", "poison":
		return failureHint
	case "dlq", "dlx", "deadletter", "deadletters", "deadletterqueue":
		return deadLetterHint
	case "dead":
		if rest == "" || strings.HasPrefix(strings.ToLower(strings.TrimLeft(rest, separators)), "letter") {
			return deadLetterHint
		}
	}
	return noHint
}
