package dlq

import (
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/test/rig"
)

func TestProgressIsABarOnATerminalAndALineInALog(t *testing.T) {
	for terminal, parts := range map[bool][]string{
		true: {"\r", "33%", "2000/6000"}, false: {"2,000 of 6,000 messages\n"},
	} {
		var out strings.Builder
		bar := NewBar(&out, terminal)
		bar.Update(1000, 6000)
		rig.Want(t, "shown by a quick run", out.String(), "")
		bar.shown = time.Time{}
		bar.Update(2000, 6000)
		rig.WantText(t, out.String(), parts...)
	}
}
