package topology

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/thumper/thumper/model"
)

// A thumper dlq command declares two queues, from which serve learns that it reads a queue:
//
//	thumper.dlq.HASH.lock       exclusive, so it exists while the command runs
//	thumper.dlq.HASH.read.RUN   the read marker, which stays after the command until it expires
const (
	DLQToolPrefix = model.OwnPrefix + "dlq."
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
