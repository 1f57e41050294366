package topology

import "strings"

// hint is the role that a queue's name suggests. A name decides only what the topology leaves open.
type hint uint8

const (
	noHint hint = iota
	retryHint
	// failureHint is weak evidence, because payment.failed can also be an event.
	failureHint
	deadLetterHint
)

// assignHints sets each queue's hint and base queue.
func (v *vhost) assignHints() {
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
		base := v.byName[strings.TrimRight(before, separators)]
		if base != nil && base.watched {
			q.base = base
		}
		if q.hint >= failureHint && v.topology != nil && !v.topology.Covers(q.ID) {
			v.hasUnreadDLQ = true
		}
	}
}

const separators = ".-_:/ "

// readName returns the last hint in a name, and the text before and after it.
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

// wordEnd returns where a run of letters ends. An upper-case letter after a lower-case one starts a new word.
func wordEnd(name string, start int) int {
	isLower := func(c byte) bool { return 'a' <= c && c <= 'z' }
	isLetter := func(c byte) bool { return isLower(c | ' ') }
	end := start + 1
	continues := func(i int) bool { return isLetter(name[i]) && (isLower(name[i]) || !isLower(name[i-1])) }
	for isLetter(name[start]) && end < len(name) && continues(end) {
		end++
	}
	return end
}

func readWord(word, rest string) hint {
	var lower [len("deadletterqueue")]byte
	if len(word) < len("dlq") || len(word) > len(lower) {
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

// extendsName reports whether the queue's name is that of other, with a separator and more.
func (q *queue) extendsName(other *queue) bool {
	rest, extends := strings.CutPrefix(q.ID.Name, other.ID.Name)
	return extends && rest != "" && strings.ContainsRune(separators, rune(rest[0]))
}

// isAboutDeadLetters is true for a name such as dlq-replay-commands, whose hint is followed by the name of no queue.
func (q *queue) isAboutDeadLetters() bool {
	_, _, after := readName(q.ID.Name)
	after = strings.ToLower(strings.TrimLeft(after, separators))
	return q.base == nil && q.hasPublishers && after != "" &&
		!strings.HasPrefix(after, "letter") && !strings.HasPrefix(after, "queue")
}
