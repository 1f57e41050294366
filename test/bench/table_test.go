package main

import (
	"strings"
	"testing"
)

func TestTargetAppliesToTheMedian(t *testing.T) {
	table := comparison("Title", "Ours", "Theirs")
	table.compare("one slow sample", sample{0.1, 3, 0.2}, sample{1, 3}, seconds, atMost(0.2))
	table.compare("mostly slow", sample{0.1, 3, 1}, sample{2}, seconds, atMost(0.2))
	table.compare("not measured", nil, sample{2}, seconds, atLeast(1))
	for _, row := range []string{
		"| one slow sample | 200 ms (100 ms to 3 s) | 2 s (1 s to 3 s) | 1/10 (1/20 to 1.5x) | at most 1/5 | met |",
		"| mostly slow | 1 s (100 ms to 3 s) | 2 s | 0.5x (1/20 to 1.5x) | at most 1/5 | **missed** |",
		"| not measured | no sample | 2 s | no sample | at least 1x | **missed** |",
	} {
		if !strings.Contains(table.String(), row) {
			t.Errorf("no row %s in%s", row, table)
		}
	}
}
