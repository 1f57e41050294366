package display

import (
	"math"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestClipCutsBetweenCharactersAndCountsItsMark(t *testing.T) {
	for _, c := range []struct {
		text string
		most int
		want string
	}{
		{"orders", 6, "orders"},
		{"orders.dlq", 9, "orders…"},
		{"bücher.dlq", 5, "b…"},
	} {
		if got := Clip(c.text, c.most); got != c.want {
			t.Errorf("Clip(%q, %d) = %q, want %q", c.text, c.most, got, c.want)
		}
	}
}

func TestAWildTTLStaysALongTime(t *testing.T) {
	if got := model.Millis(1500); got != 1500*time.Millisecond {
		t.Errorf("1500 ms is %v", got)
	}
	if got := model.Millis(math.MaxInt64); got < 100*365*24*time.Hour {
		t.Errorf("the largest TTL is %v", got)
	}
}
