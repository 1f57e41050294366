package service

import (
	"runtime/debug"
	"testing"
)

func TestGCPercentIsLoweredUnlessTheUserHasSetTheRuntime(t *testing.T) {
	const goDefault = 100
	defer debug.SetGCPercent(debug.SetGCPercent(goDefault))
	for _, c := range []struct {
		gogc, memoryLimit string
		want              int
	}{{"", "", gcPercent}, {"", "1GiB", goDefault}, {"100", "", goDefault}} {
		t.Setenv("GOGC", c.gogc)
		t.Setenv("GOMEMLIMIT", c.memoryLimit)
		setGCPercent(false)
		if got := debug.SetGCPercent(goDefault); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
