package jobs

import (
	"context"
	"errors"
	"io"

	"github.com/thumper/thumper/internal/dlq"
)

// Files are what a request reads and writes besides the queue.
type Files struct {
	// From has the content of the file that Request.From names.
	From io.ReadSeeker
	// Lines gets an export, or the record of a replay.
	Lines io.Writer
	// Saved gets what a discard removes.
	Saved dlq.DurableWriter
}

// Execute runs the request on the queue. The server uses it, and so does a command that connects to the broker itself.
// options has the owner and the callbacks. With an error, the result is empty unless messages had been moved by then.
func (r *Request) Execute(
	ctx context.Context, verb Verb, q *dlq.Queue, options dlq.Options, files Files,
) (result Result, err error) {
	options.Filter, options.Limit, options.RiskLastDelivery = r.Filter, r.Limit, r.RiskLastDelivery
	options.MakePreview, options.Confirms, options.IgnoreAge = r.Preview, r.Confirms, r.IgnoreAge
	switch verb {
	case Inspect:
		var i dlq.Inspection
		i, err = q.Inspect(ctx, options, r.Bodies)
		result = Result{Inspection: &i, Text: i.Text(), Partial: i.Failed(), messages: i.Matched}
	case Export:
		var e dlq.Exported
		e, err = q.Export(ctx, options, files.Lines)
		result = Result{Exported: &e, Text: e.Text(), Partial: e.Failed(), messages: e.Exported}
	case Replay:
		var p dlq.Replayed
		p, err = r.replay(ctx, q, options, files)
		result = Result{Replayed: &p, Text: p.Text(), Partial: p.Failed(), messages: p.Replayed}
	case Discard:
		if r.Yes != (files.Saved != nil) {
			return Result{}, errors.New("a discard needs a file for its messages, and a dry run takes none")
		}
		var d dlq.Discarded
		d, err = q.Discard(ctx, options, files.Saved)
		result = Result{Discarded: &d, Text: d.Text(), Partial: d.Failed(), messages: d.Discarded}
	}
	if err != nil && (!r.Yes || result.messages == 0) {
		result = Result{messages: result.messages}
	}
	return result, err
}

func (r *Request) replay(ctx context.Context, q *dlq.Queue, options dlq.Options, files Files) (dlq.Replayed, error) {
	replay := dlq.ReplayOptions{
		Options: options, Move: r.Yes, To: r.To, Rate: r.Rate, MaxReplays: r.MaxReplays,
		ResetHeaders: r.ResetHeaders, KeepGoing: r.KeepGoing, RiskDrop: r.RiskDrop, Again: r.Again, Record: files.Lines,
	}
	if r.From == "" {
		return q.Replay(ctx, replay)
	}
	return q.ReplayFrom(ctx, replay, files.From, r.From)
}
