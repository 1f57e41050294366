package topology

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/thumper/thumper/model"
)

// A thumper dlq command declares these queues, from which serve learns that it reads a queue:
//
//	thumper.dlq.HASH.lock                     exclusive, so it exists while the command runs
//	thumper.dlq.HASH.read.RUN.copied.N        the read marker, which stays after the command until it expires;
//	                                          this run and earlier ones have copied N messages to the tail
//	thumper.dlq.HASH.read.RUN.moved.SOURCE.N  a replay marker: N messages of one source were replayed
//	… .discarded.SOURCE.N                     the same, if they were discarded
const (
	DLQToolPrefix  = model.OwnPrefix + "dlq."
	lockSuffix     = ".lock"
	markerInfix    = ".read."
	copiedInfix    = ".copied."
	movedInfix     = ".moved."
	discardedInfix = ".discarded."
	// hashBytes of the SHA-256 of the queue's name are in HASH.
	hashBytes = 8
)

// ReplaysHeader counts how often a message has been replayed.
const ReplaysHeader = "x-thumper-replays"

// DLQConsumerTag starts the tag of every consumer of a thumper dlq command.
const DLQConsumerTag = "thumper-dlq"

// DLQPrefix starts the name of everything that a command declares to read the queue.
func DLQPrefix(queue string) string { return DLQToolPrefix + hashName(queue) }

func hashName(queue string) string {
	hash := sha256.Sum256([]byte(queue))
	return hex.EncodeToString(hash[:hashBytes])
}

// DLQLock names the lock of the queue.
func DLQLock(queue string) string { return DLQPrefix(queue) + lockSuffix }

func runPrefix(queue, run string) string { return DLQPrefix(queue) + markerInfix + run }

// ReadMarker names the read marker of one run on the queue. copied is the total of this run and the earlier ones.
func ReadMarker(queue, run string, copied int64) string {
	return runPrefix(queue, run) + copiedInfix + strconv.FormatInt(copied, 10)
}

// CopiedTotal returns the highest total of copies in a queue's markers.
func CopiedTotal(markers []string) (total int64) {
	for _, marker := range markers {
		_, digits, _ := strings.Cut(marker, copiedInfix)
		if copied, err := strconv.ParseInt(digits, 10, 64); err == nil {
			total = max(total, copied)
		}
	}
	return total
}

// ReplayMarker names the marker which says that a run has moved count dead letters of the source out of the queue.
func ReplayMarker(queue, run, source string, count int) string {
	return runPrefix(queue, run) + movedInfix + hashName(source) + "." + strconv.Itoa(count)
}

// DiscardMarker is ReplayMarker for dead letters that were discarded.
func DiscardMarker(queue, run, source string, count int) string {
	return strings.Replace(ReplayMarker(queue, run, source, count), movedInfix, discardedInfix, 1)
}

// Replayed is what a replay marker says.
type Replayed struct {
	sourceHash string
	Count      int64
	Discarded  bool
}

// From reports whether the messages came from that source queue.
func (r Replayed) From(source string) bool { return r.sourceHash == hashName(source) }

// ParseReplayMarker reads the name of a marker. For any but a replay or a discard marker, ok is false.
func ParseReplayMarker(name string) (replayed Replayed, ok bool) {
	_, rest, discarded := strings.Cut(name, discardedInfix)
	if !discarded {
		_, rest, _ = strings.Cut(name, movedInfix)
	}
	hash, digits, _ := strings.Cut(rest, ".")
	count, err := strconv.ParseInt(digits, 10, 64)
	return Replayed{hash, count, discarded}, err == nil && count > 0
}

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
