package api

import (
	"strings"
	"testing"
)

func TestALineThatAKillHasCutShortIsNotServed(t *testing.T) {
	var out strings.Builder
	if err := copyWholeLines(&out, strings.NewReader("{}\n{}\n{\"body")); err != nil || out.String() != "{}\n{}\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
