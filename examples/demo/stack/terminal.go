package stack

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/model"
)

// terminal serializes output, so that progress messages and alerts are not mixed up.
type terminal struct {
	mu  sync.Mutex
	out io.Writer
}

func (t *terminal) Write(text []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.out.Write(text)
}

func (t *terminal) printf(format string, args ...any) {
	fmt.Fprintf(t, format+"\n", args...)
}

func (t *terminal) printStep(line string) {
	t.printf("\n%s  SHOP  %s", time.Now().Format(time.TimeOnly), line)
}

// showAlerts prints each notification that Thumper sends, and any problem with sending them.
func (t *terminal) showAlerts(ctx context.Context, api *client.Client) {
	shown := map[string]bool{}
	isNew := func(key string) bool {
		defer func() { shown[key] = true }()
		return !shown[key]
	}
	for tick := time.Tick(500 * time.Millisecond); ; {
		// A failed call shows nothing new; Wait reports a Thumper that has stopped.
		recent, _ := api.Notifications(ctx)
		for _, n := range slices.Backward(recent) {
			if isNew(n.At.String() + n.Owner + n.Text) {
				t.alert(n)
			}
		}
		status, _ := api.Status(ctx, "")
		for _, problem := range status.Problems {
			text := problem.What + ": " + problem.Error()
			if problem.Cluster == "" && isNew(text) {
				t.printf("\n%s", display.Printable(text))
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

func (t *terminal) alert(n model.Notification) {
	var text strings.Builder
	for line := range strings.Lines(strings.TrimSpace(n.Text)) {
		text.WriteString("\n          | " + display.Printable(strings.TrimSuffix(line, "\n")))
	}
	at := n.At.Local().Format(time.TimeOnly)
	t.printf("\n%s  THUMPER notifies %s%s", at, display.Printable(n.Owner), text.String())
}
