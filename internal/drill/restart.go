package drill

import (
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

	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/retry"
)

// restart publishes, runs the user's command, and counts the survivors.
func restart(ctx context.Context, s *stage) error {
	err := s.control.Do(func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare(restartingQueue(s.id), true, false, false, false,
			amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeClassic, "x-expires": (restartTime + workTime).Milliseconds()})
		return err
	})
	if err != nil {
		return err
	}
	if err := s.publish(workKey, s.batch()); err != nil {
		return err
	}
	s.say("%s: running the restart command", s.name)
	commandErr := shell(ctx, s.Restart)

	// A command may return before the broker goes down.
	before := s.control.Conn
	for deadline := time.Now().Add(s.Wait); commandErr == nil && !before.IsClosed() && time.Now().Before(deadline); {
		if err := retry.Sleep(ctx, glance); err != nil {
			return err
		}
	}
	if commandErr == nil && !before.IsClosed() {
		return errors.New("the restart command ended, but the node that the drill is connected to never went down; name the one that it restarts with --amqp")
	}
	if commandErr != nil && !before.IsClosed() {
		return commandErr
	}
	if err := s.reconnect(ctx); err != nil {
		return errors.Join(commandErr, fmt.Errorf("the broker did not come back: %w", err))
	}
	return errors.Join(commandErr, s.gather(ctx, s.work))
}

// reconnect waits for the broker, and a while for a durable queue to recover.
func (s *stage) reconnect(ctx context.Context) error {
	for missing := 0; ; {
		control, err := connect(ctx, s.site, s.Vhost)
		if err == nil {
			var now amqp.Queue
			now, err = control.LiveCounts(s.work)
			if err == nil || broker.Refused(err, amqp.NotFound) {
				missing++
				if now.Messages > 0 || !s.shape.work.durable || missing > 60 {
					s.control = control
					return nil
				}
			}
			broker.Hangup(control.Conn, time.Second)
		}
		if retry.Sleep(ctx, 500*time.Millisecond) != nil {
			return errors.Join(err, ctx.Err())
		}
	}
}

// shell runs a command, and quotes the end of its output if it fails.
func shell(ctx context.Context, command string) error {
	ctx, cancel := context.WithTimeout(ctx, restartTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	if runtime.GOOS == "windows" {
		cmd = exec.CommandContext(ctx, "cmd", "/C", command)
	}
	// A file, not a pipe: a broker that the command starts may keep it open.
	output, err := os.CreateTemp("", "thumper-restart-")
	if err != nil {
		return err
	}
	defer os.Remove(output.Name())
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, output
	if err = cmd.Run(); err == nil {
		return nil
	}
	const most = 300
	size, _ := output.Seek(0, io.SeekEnd)
	end, _ := io.ReadAll(io.NewSectionReader(output, max(size-most, 0), most))
	return fmt.Errorf("the restart command failed: %w: %s", err, strings.Join(strings.Fields(string(end)), " "))
}
