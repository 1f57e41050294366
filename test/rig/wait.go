package rig

import (
	"context"
	"fmt"
	"testing"
	"time"
)

// Timeout is how long Eventually waits. It can be long, because only a failing test waits for all of it.
const Timeout = 2 * time.Minute

// Poll calls try until it succeeds, and returns its last error once ctx ends.
func Poll(ctx context.Context, try func() error) error {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		case <-time.After(pause):
		}
	}
}

// EventuallyNoError calls try until it succeeds. After Timeout, it fails the test with the last error.
func EventuallyNoError(t testing.TB, try func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	Check(t, Poll(ctx, try))
}

// Eventually waits until the condition is true. The description appears in the failure message.
func Eventually(t testing.TB, description string, condition func() bool) {
	t.Helper()
	EventuallyNoError(t, Until(description, condition))
}

// Until turns a condition into a function for Poll.
func Until(description string, condition func() bool) func() error {
	return func() error {
		if condition() {
			return nil
		}
		return fmt.Errorf("still waiting until %s", description)
	}
}
