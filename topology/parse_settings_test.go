package topology

import (
	"math"
	"testing"
	"time"
)

func TestAHugeTTLDoesNotOverflow(t *testing.T) {
	if got := Millis(1500); got != 1500*time.Millisecond {
		t.Errorf("1500 ms is %v", got)
	}
	if got := Millis(math.MaxInt64); got < 100*365*24*time.Hour {
		t.Errorf("the largest TTL is %v", got)
	}
}
