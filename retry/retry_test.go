package retry

import (
	"math"
	"testing"
	"time"
)

func TestTheDelayDoublesUpToItsMaximum(t *testing.T) {
	backoff := Backoff{Min: time.Second, Max: 5 * time.Second}
	for failures, seconds := range map[int]int{0: 1, 1: 1, 2: 2, 3: 4, 4: 5, math.MaxInt: 5} {
		if got := backoff.Delay(failures); got != time.Duration(seconds)*time.Second {
			t.Errorf("after %d failures: got %v, want %ds", failures, got, seconds)
		}
	}
}
