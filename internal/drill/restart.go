package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	brokeramqp "github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/retry"
)

// restart publishes, runs the user's command, and counts the messages that survive.
func restart(ctx context.Context, s *scenarioRun) error {
	if err := s.control.DeclareExpiring(restartingQueue(s.id), restartTimeout+workTimeout); err != nil {
		return err
	}
	if err := s.publish(workKey, s.batchSize()); err != nil {
		return err
	}
	s.logf("%s: running the restart command", s.name)
	commandErr := shell(ctx, s.Restart)

	// A command may return before the broker goes down.
	before := s.control.Conn
	deadline := time.Now().Add(s.Wait)
	for commandErr == nil && !before.IsClosed() && time.Now().Before(deadline) {
		if err := retry.Sleep(ctx, checkInterval); err != nil {
			return err
		}
	}
	if !before.IsClosed() {
		return cmp.Or(commandErr, errors.New("the restart command ended, but the node that the drill is connected to "+
			"never went down; use --amqp to name the node that it restarts"))
	}
	if err := s.reconnect(ctx); err != nil {
		return errors.Join(commandErr, fmt.Errorf("the broker did not come back: %w", err))
	}
	return errors.Join(commandErr, s.drain(ctx, s.work))
}

// reconnect waits for the broker, and for a limited time for a durable queue to recover its messages.
func (s *scenarioRun) reconnect(ctx context.Context) error {
	const retryInterval, maxEmptyReads = 500 * time.Millisecond, 60
	for emptyReads := 0; ; {
		control, err := connect(ctx, s.view, s.Vhost)
		if err == nil {
			var now amqp.Queue
			now, err = control.LiveCounts(s.work)
			if err == nil || brokeramqp.Refused(err, amqp.NotFound) {
				emptyReads++
				if now.Messages > 0 || !s.setup.work.durable || emptyReads > maxEmptyReads {
					s.control = control
					return nil
				}
			}
			brokeramqp.Close(control.Conn, closeTimeout)
		}
		if retry.Sleep(ctx, retryInterval) != nil {
			return errors.Join(err, ctx.Err())
		}
	}
}

// shell runs a command, and quotes the end of its output if it fails.
func shell(ctx context.Context, command string) error {
	ctx, cancel := context.WithTimeout(ctx, restartTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	if runtime.GOOS == "windows" {
		cmd = exec.CommandContext(ctx, "cmd", "/C", command)
	}
	// The output goes to a file, because a broker that the command starts may keep a pipe open.
	output, err := os.CreateTemp("", "thumper-restart-")
	if err != nil {
		return err
	}
	defer os.Remove(output.Name())
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, output
	err = cmd.Run()
	if err == nil {
		return nil
	}
	const maxOutput = 300
	size, _ := output.Seek(0, io.SeekEnd)
	end, _ := io.ReadAll(io.NewSectionReader(output, max(size-maxOutput, 0), maxOutput))
	return fmt.Errorf("the restart command failed: %w: %s", err, strings.Join(strings.Fields(string(end)), " "))
}
