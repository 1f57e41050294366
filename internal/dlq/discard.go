package dlq

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/thumper/thumper/model"
)

// discardAction is a discard's part of a message's hash in a preview.
const discardAction = "discard"

// DurableWriter is a file, or anything else whose Sync returns once what was written cannot be lost.
type DurableWriter interface {
	io.Writer
	Sync() error
}

// Discarded is what a discard did, or in a dry run would do.
type Discarded struct {
	Outcome
	DryRun    bool     `json:"dry_run"`
	Discarded int      `json:"discarded"`
	Groups    []*Group `json:"groups"`
	// BrokeOff means that an error ended it, so Remaining is not known.
	BrokeOff bool `json:"broke_off,omitempty"`
	// NotRestorable means that the caller may not put the messages back, because the queue is another owner's.
	NotRestorable bool `json:"not_restorable,omitempty"`
	// Saved is where the caller kept the messages.
	Saved   string   `json:"saved,omitempty"`
	Preview *Preview `json:"preview,omitempty"`
}

// SyncDirectory makes a new file's name survive a power failure, on the systems that can do that.
func SyncDirectory(file *os.File) {
	if dir, err := os.Open(filepath.Dir(file.Name())); err == nil {
		_ = errors.Join(dir.Sync(), dir.Close()) // Windows and some network file systems refuse it
	}
}

type discarder struct {
	pickLimit
	*session
	// saved is nil in a dry run.
	saved   DurableWriter
	lines   *bufio.Writer
	groups  groups
	removed removed
	log     *sentLog
	// bytes is the size of the picked messages in an export. It is counted only if the space is limited.
	bytes int64
}

// Discard removes the picked messages, each only once it is safely in saved, as a line of an export.
// If saved is nil, it is a dry run.
func (q *Queue) Discard(ctx context.Context, options Options, saved DurableWriter) (Discarded, error) {
	if q.Type == model.Stream {
		return Discarded{}, q.refuse("no message can be removed from a stream", "Lower its retention instead", "")
	}
	if options.Space != nil && saved != nil {
		if err := q.checkSpaceBeforeDiscard(ctx, options); err != nil {
			return Discarded{}, err
		}
	}
	options.action = discardAction
	s, err := q.open(ctx, options)
	if err != nil {
		return Discarded{}, err
	}
	result, intent := Discarded{Outcome: s.outcome(), DryRun: saved == nil}, keepsMessages
	result.NotRestorable = !s.mayUse(q.ID.Name)
	d := &discarder{pickLimit: pickLimit{limit: s.Limit}, session: s, saved: saved, groups: groups{}, removed: removed{}}
	if saved != nil {
		d.lines, intent = bufio.NewWriterSize(saved, 64<<10), s.intentToRemove()
		if d.log, err = s.openSentLog(os.O_WRONLY); err != nil {
			s.notice("To undo this discard, you may need --again: " + err.Error())
		}
		defer d.log.close()
	}
	p, err := s.begin(ctx, &result.Outcome, intent)
	if err == nil {
		err = p.run(ctx, d)
		s.declareRemovalMarkers(d.removed, true)
	}
	result.Discarded, result.Groups, result.BrokeOff, result.Preview = d.picked, d.groups.sorted(), err != nil, s.preview()
	if result.Preview != nil {
		result.Preview.Bytes = d.bytes
	}
	if err == nil && result.DryRun && s.Space != nil {
		err = q.checkSpace(s.Space, d.bytes)
	}
	return result, s.close(err)
}

func (d *discarder) handle(_ context.Context, part []*takenMessage) error {
	var picked []*takenMessage
	var origins []Origin
	for _, m := range part {
		if d.limit > 0 && d.picked+len(picked) == d.limit {
			break
		}
		if o := d.Origin(m.Message); d.picks(m.Message, o) && d.takeFromPreview(m.Message, o, discardAction) {
			picked, origins = append(picked, m), append(origins, o)
		} else {
			d.skipped++
		}
	}
	if err := d.save(picked); err != nil {
		return fmt.Errorf("saving the messages: %w", err)
	}
	for i, m := range picked {
		d.groups.add(m.Message, origins[i], "")
		d.addToPreview(m.Message, origins[i], discardAction)
		if m.copied = d.saved != nil; m.copied {
			d.removed.add(m.Message)
		}
	}
	d.picked += len(picked)
	d.resetTimeout()
	return nil
}

func (d *discarder) save(picked []*takenMessage) error {
	var size int64
	if d.Space != nil {
		size = exportSize(picked)
		d.bytes += size
	}
	if d.saved == nil || len(picked) == 0 {
		return nil
	}
	if d.Space != nil {
		if err := d.Space.take(size); err != nil {
			return err
		}
	}
	for _, m := range picked {
		if err := writeLine(d.lines, m.Message); err != nil {
			return err
		}
	}
	if err := d.lines.Flush(); err != nil {
		return err
	}
	if err := d.saved.Sync(); err != nil {
		return err
	}
	return d.log.add(discardedEntry, picked)
}
