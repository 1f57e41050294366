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

// terminal keeps the narration and the alerts from writing over each other.
type terminal struct {
	mu  sync.Mutex
	out io.Writer
}

func (t *terminal) Write(text []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.out.Write(text)
}

func (t *terminal) say(format string, args ...any) {
	fmt.Fprintf(t, format+"\n", args...)
}

func (t *terminal) narrate(line string) {
	t.say("\n%s  SHOP  %s", time.Now().Format(time.TimeOnly), line)
}

// showAlerts prints what Thumper tells each owner, and any trouble with telling them.
func (t *terminal) showAlerts(ctx context.Context, api *client.Client) {
	shown := map[string]bool{}
	once := func(key string) bool {
		defer func() { shown[key] = true }()
		return !shown[key]
	}
	for tick := time.Tick(500 * time.Millisecond); ; {
		// A failed call shows nothing new; Wait reports a Thumper that has stopped.
		recent, _ := api.Notifications(ctx)
		for _, n := range slices.Backward(recent) {
			if once(n.At.String() + n.Owner + n.Text) {
				t.alert(n)
			}
		}
		status, _ := api.Status(ctx, "")
		for _, problem := range status.Problems {
			if text := problem.What + ": " + problem.Error(); problem.Cluster == "" && once(text) {
				t.say("\n%s", display.Printable(text))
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
	t.say("\n%s  THUMPER tells %s%s", n.At.Local().Format(time.TimeOnly), display.Printable(n.Owner), text.String())
}
