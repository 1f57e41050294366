package service

import (
	"fmt"
	"testing"

	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/internal/dlq/jobs"
	"github.com/thumper/thumper/test/rig"
)

func TestSlackGetsAFixedTextForEachError(t *testing.T) {
	refusal := &dlq.Refusal{Action: `read "orders.dlq"`, Reason: "a header's text"}
	for text, want := range map[string]render.Problem{
		"":                                  "",
		refusal.Error():                     render.UnsafeRead,
		dlq.ErrExpired.Error():              render.OldPreview,
		dlq.ErrConfirmed.Error():            render.OldPreview,
		`publishing to "a header's text"`:   render.BrokerFailed,
		"Exception (403) ACCESS_REFUSED - ": render.NoPermission,
	} {
		rig.Want(t, text, problemOf(jobs.Result{Error: text}, nil), want)
	}
	rig.Want(t, "stopped", problemOf(jobs.Result{Error: "interrupted", Stopped: true}, nil), render.Interrupted)
	rig.Want(t, "busy", problemOf(jobs.Result{}, fmt.Errorf("%w: wait", jobs.ErrBusy)), render.Busy)
	rig.Want(t, "off", problemOf(jobs.Result{}, jobs.ErrOff), render.ActionsOff)
}
