package dlq

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/thumper/thumper/display"
)

const barWidth = 30

// Bar shows progress: redrawn in place on a terminal, and as a line now and then in a log.
type Bar struct {
	out      io.Writer
	terminal bool
	every    time.Duration

	mu          sync.Mutex
	start, last time.Time
	drawn       int
}

// NewBar starts the clock. A run that ends quickly draws nothing.
func NewBar(out io.Writer, terminal bool) *Bar {
	b := &Bar{out: out, terminal: terminal, every: 5 * time.Second, start: time.Now(), last: time.Now()}
	if terminal {
		b.every = 100 * time.Millisecond
	}
	return b
}

// Update is an Options.Progress.
func (b *Bar) Update(done, total int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.last) < b.every {
		return
	}
	b.last = time.Now()
	text := barText(done, total, time.Since(b.start))
	if !b.terminal {
		fmt.Fprintln(b.out, text)
		return
	}
	b.drawn = max(b.drawn, len(text))
	fmt.Fprintf(b.out, "\r%-*s", b.drawn, text)
}

func barText(done, total int, took time.Duration) string {
	filled := min(barWidth*done/max(total, 1), barWidth)
	text := fmt.Sprintf("[%-*s] %s of %s", barWidth, strings.Repeat("#", filled), number(done), number(total))
	if done == 0 || done >= total {
		return text
	}
	left := time.Duration(float64(took) * float64(total-done) / float64(done))
	return fmt.Sprintf("%s, %s/s, %s left", text, number(int(float64(done)/took.Seconds())), display.Duration(max(left.Round(time.Second), time.Second)))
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
	if b.drawn > 0 {
		fmt.Fprintf(b.out, "\r%*s\r", b.drawn, "")
		b.drawn = 0
	}
}
