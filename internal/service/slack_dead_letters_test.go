package service

import (
	"errors"
	"fmt"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/internal/dlq/jobs"
	"github.com/thumper/thumper/test/rig"
)

func TestSlackGetsAFixedTextForEachError(t *testing.T) {
	// A header's text in an error must not choose the answer.
	misleading := errors.New(`publishing to "refusing to ACCESS_REFUSED"`)
	for err, want := range map[error]render.Problem{
		nil:                                  "",
		&dlq.Refusal{}:                       render.UnsafeRead,
		&dlq.Refusal{Kind: dlq.UnsafeTarget}: render.UnsafeTarget,
		&dlq.Refusal{Kind: dlq.QueueLocked}:  render.Busy,
		dlq.ErrExpired:                       render.OldPreview,
		dlq.ErrConfirmed:                     render.OldPreview,
		jobs.ErrNotFound:                     render.NoSuchDLQ,
		jobs.ErrUnseen:                       render.BrokerFailed,
		misleading:                           render.BrokerFailed,
		amqp091.ErrCredentials:               render.NoPermission,
	} {
		rig.Want(t, fmt.Sprint(err), problemOf(jobs.Result{Err: err}, nil), want)
	}
	rig.Want(t, "stopped", problemOf(jobs.Result{Error: "interrupted", Stopped: true}, nil), render.Interrupted)
	rig.Want(t, "busy", problemOf(jobs.Result{}, fmt.Errorf("%w: wait", jobs.ErrBusy)), render.Busy)
	rig.Want(t, "off", problemOf(jobs.Result{}, jobs.ErrOff), render.ActionsOff)
}
