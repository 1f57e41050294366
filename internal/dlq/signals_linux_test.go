package dlq

import (
	"syscall"
	"testing"
	"time"

	"github.com/thumper/thumper/test/rig"
)

// timeout(1) signals the process and then its group, so the signal can arrive twice.
func TestASignalThatArrivesTwiceStopsAReplayCleanly(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
		t.Run(signal.String(), func(t *testing.T) {
			w := newFixture(t).withQueues(kinds["quorum with a small limit"])
			w.fill(2000)
			run := rig.Must(rig.Start(w.command("replay", "dlq", "--yes", "--rate", "100")))(t)
			rig.Eventually(t, "messages move", func() bool { return w.depth("orders") > 30 })
			for range 3 {
				_ = syscall.Kill(run.Pid(), signal) // it may have ended
				time.Sleep(time.Millisecond)
			}
			rig.Want(t, "exit code", run.ExitCode(), 2)
			rig.WantText(t, run.Output(), "interrupted")
			w.awaitCleanup()
			w.wantAllAccountedFor(2000, 0, "orders", "dlq")
		})
	}
}
