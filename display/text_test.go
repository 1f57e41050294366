package display

import (
	"testing"
	"time"
)

func TestClipCutsBetweenCharactersAndCountsItsMark(t *testing.T) {
	for _, c := range []struct {
		text string
		size int
		want string
	}{
		{"orders", 6, "orders"},
		{"orders.dlq", 9, "orders…"},
		{"bücher.dlq", 5, "b…"},
	} {
		if got := Clip(c.text, c.size); got != c.want {
			t.Errorf("Clip(%q, %d) = %q, want %q", c.text, c.size, got, c.want)
		}
	}
}

func TestADurationNeverMixesSecondsAndMilliseconds(t *testing.T) {
	for millis, want := range map[int]string{250: "250ms", 1000: "1s", 1722: "1.7s", 1990: "2s", 2400: "2s"} {
		if got := Duration(time.Duration(millis) * time.Millisecond); got != want {
			t.Errorf("%d ms is %q, want %q", millis, got, want)
		}
	}
}
