package schedule

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

func TestAJobKeepsRunningWhileItsWaitChanges(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var runs, running atomic.Int64
	Run(ctx, func() time.Duration {
		defer running.Add(-1)
		if running.Add(1) > 1 {
			t.Error("two runs overlap")
		}
		n := runs.Add(1)
		if n == 600 {
			cancel()
			time.Sleep(50 * time.Millisecond)
		}
		return time.Duration(n%4-1) * time.Millisecond
	})
	if runs.Load() != 600 || running.Load() != 0 {
		t.Errorf("Run returned after %d runs, with %d in progress", runs.Load(), running.Load())
	}
}

func TestAShortWaitIsNeitherShortenedNorDoubled(t *testing.T) {
	const wait = 100 * time.Millisecond
	ctx, cancel := context.WithCancel(t.Context())
	var starts []time.Time
	Run(ctx, func() time.Duration {
		starts = append(starts, time.Now())
		if len(starts) == 21 {
			cancel()
		}
		return wait
	})
	var gaps []time.Duration
	for i, start := range starts[1:] {
		gaps = append(gaps, start.Sub(starts[i]))
	}
	slices.Sort(gaps)
	if gaps[0] < wait-time.Millisecond || gaps[len(gaps)/2] >= 2*wait {
		t.Errorf("with a wait of %s, the gaps are %v", wait, gaps)
	}
}
