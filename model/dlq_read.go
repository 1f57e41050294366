package model

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// A thumper dlq command declares two queues, from which serve learns that it reads a queue:
//
//	thumper.dlq.HASH.lock       exclusive, so it exists while the command runs
//	thumper.dlq.HASH.read.RUN   the read marker, which stays after the command until it expires
const (
	DLQToolPrefix = OwnPrefix + "dlq."
	lockSuffix    = ".lock"
	markerInfix   = ".read."
	// hashBytes of the SHA-256 of the queue's name are in HASH.
	hashBytes = 8
)

// DLQConsumerTag starts the tag of every consumer of a thumper dlq command.
const DLQConsumerTag = "thumper-dlq"

// DLQPrefix starts the name of everything that a command declares to read the queue.
func DLQPrefix(queue string) string {
	hash := sha256.Sum256([]byte(queue))
	return DLQToolPrefix + hex.EncodeToString(hash[:hashBytes])
}

// DLQLock names the lock of the queue.
func DLQLock(queue string) string { return DLQPrefix(queue) + lockSuffix }

// ReadMarker names the read marker of one run on the queue.
func ReadMarker(queue, run string) string { return DLQPrefix(queue) + markerInfix + run }

// ParseDLQToolQueue returns the DLQPrefix of a lock or a read marker. For any other queue, ok is false.
func ParseDLQToolQueue(name string) (prefix string, isLock, ok bool) {
	const length = len(DLQToolPrefix) + 2*hashBytes
	if len(name) <= length || !strings.HasPrefix(name, DLQToolPrefix) {
		return "", false, false
	}
	prefix, rest := name[:length], name[length:]
	return prefix, rest == lockSuffix, rest == lockSuffix || strings.HasPrefix(rest, markerInfix)
}

// IsDLQToolQueue reports whether the queue is a lock or a read marker.
func IsDLQToolQueue(name string) bool {
	_, _, ok := ParseDLQToolQueue(name)
	return ok
}

// DLQRead is what a sweep saw of the thumper dlq commands on one queue.
type DLQRead struct {
	// Running means that the lock exists.
	Running bool
	// Markers are the names of the read markers.
	Markers []string
}

// ConsumersOf counts the queue's consumers in the list, which has none of Thumper's. c may be nil.
func (c *Clients) ConsumersOf(queue QueueID) (n int64) {
	if c == nil {
		return 0
	}
	for i := range c.Consumers {
		if c.Consumers[i].Queue == queue {
			n++
		}
	}
	return n
}
