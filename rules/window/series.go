package window

import (
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

const (
	// Recent is the period over which arrivals and failures are counted, in buckets of BucketWidth.
	Recent      = 5 * time.Minute
	BucketWidth = 30 * time.Second
	// Retention is how long a single event, such as an early ack, stays a finding.
	Retention = 24 * time.Hour
)

// Series holds one value for each period that had any, oldest first.
type Series[T any] []Bucket[T]

// Bucket is the value of the period that begins at Start.
type Bucket[T any] struct {
	Start time.Time
	Value T
}

// add starts a bucket with the value, unless the last one is younger than width. It keeps at most limit buckets.
func (s *Series[T]) add(now time.Time, value T, width time.Duration, limit int) {
	if len(*s) == 0 || now.Sub(s.Last().Start) >= width {
		*s = append((*s)[max(len(*s)+1-limit, 0):], Bucket[T]{now, value})
	}
}

// Last returns the newest bucket. The series must not be empty.
func (s Series[T]) Last() *Bucket[T] { return &s[len(s)-1] }

// recent returns the buckets that began in the Recent period.
func (s Series[T]) recent(now time.Time) Series[T] {
	for len(s) > 0 && now.Sub(s[0].Start) > Recent {
		s = s[1:]
	}
	return s
}

// current drops the buckets that are no longer recent, and returns the value for now. A new bucket starts at initial.
func (s *Series[T]) current(now time.Time, initial T) *T {
	*s = s.recent(now)
	s.add(now, initial, BucketWidth, int(Recent/BucketWidth)+1)
	return &s.Last().Value
}

func sumRecent(s Series[int64], now time.Time) (sum int64) {
	for _, b := range s.recent(now) {
		sum += b.Value
	}
	return sum
}

// sumEnough adds up the last minute if that has enough traffic to judge, and otherwise goes further back.
func sumEnough[T any](s Series[T], now time.Time, add func(*T, T), enough func(T) bool) (sum T, span time.Duration) {
	for _, b := range slices.Backward(s) {
		if now.Sub(b.Start) > time.Minute && enough(sum) {
			break
		}
		add(&sum, b.Value)
		span = now.Sub(b.Start)
	}
	return sum, max(span, time.Second)
}

// TrendMinutes is how many minutes of a node's memory and disk use are kept.
const TrendMinutes = 10

// addUsage keeps one reading a minute. It starts again after an unknown value or a gap.
func addUsage(s *Series[int64], now time.Time, value model.Count) {
	const maxGap = 3 * time.Minute
	if !value.Known || len(*s) > 0 && now.Sub(s.Last().Start) > maxGap {
		*s = nil
	}
	if value.Known {
		s.add(now, value.Value, time.Minute, TrendMinutes+1)
	}
}
