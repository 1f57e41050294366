package display

import (
	"testing"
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
