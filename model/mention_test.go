package model

import (
	"strings"
	"testing"
)

func TestAMentionIsASlackIDOrHereOrChannel(t *testing.T) {
	longest := "U" + strings.Repeat("A", 20)
	for _, id := range []string{"U0123ABCD", "W0123ABCD", "S0123ABCD", "U12", longest, "here", "channel"} {
		if !ValidMention(id) {
			t.Errorf("%q is refused", id)
		}
	}
	for _, id := range []string{"", "U1", longest + "A", "u0123abcd", "C0123ABCD", "@oncall", "<@U123>", "everyone"} {
		if ValidMention(id) {
			t.Errorf("%q is accepted", id)
		}
	}
}
