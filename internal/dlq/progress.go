package dlq

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/thumper/thumper/display"
)

const (
	barWidth = 30
	// A terminal's bar is redrawn every barPeriod. A log gets a line every logPeriod.
	barPeriod = 100 * time.Millisecond
	logPeriod = 5 * time.Second
)

// Bar shows progress. A run that ends quickly shows nothing.
type Bar struct {
	// mu is needed because a notice can come from another goroutine.
	mu  sync.Mutex
	out io.Writer
	// bar is nil unless out is a terminal.
	bar    *progressbar.ProgressBar
	period time.Duration
	shown  time.Time
}

// NewBar starts the clock.
func NewBar(out io.Writer, terminal bool) *Bar {
	b := &Bar{out: out, period: logPeriod, shown: time.Now()}
	if terminal {
		b.period = barPeriod
		b.bar = progressbar.NewOptions(1, progressbar.OptionSetWriter(out), progressbar.OptionSetWidth(barWidth),
			progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("messages"))
	}
	return b
}

// Update is an Options.Progress.
func (b *Bar) Update(done, total int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.shown) < b.period || done >= total {
		return
	}
	b.shown = time.Now()
	if b.bar == nil {
		fmt.Fprintf(b.out, "%s of %s\n", number(done), messages(total))
		return
	}
	b.bar.ChangeMax(total)
	_ = b.bar.Set(done) // it fails only if the terminal is gone
}

// Say is an Options.Notice.
func (b *Bar) Say(text string) {
	b.Clear()
	fmt.Fprintln(b.out, display.Printable(text))
}

// Clear removes the bar from its line.
func (b *Bar) Clear() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bar != nil {
		_ = b.bar.Clear()
	}
}
