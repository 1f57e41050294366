package browser

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/thumper/thumper/test/rig"
)

// browser is one tab of a headless Chromium.
type browser struct {
	ctx context.Context

	mu              sync.Mutex
	consoleMessages []string
}

func newBrowser(t *testing.T) *browser {
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(rig.Must(rig.Program("chromium"))(t)), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("hide-scrollbars", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // Chromium does not start as root without it
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)

	b, messages := &browser{ctx: ctx}, chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			b.mu.Lock()
			b.consoleMessages = append(b.consoleMessages, message.String()+" at "+message.URL)
			b.mu.Unlock()
		}
	}()
	return b
}

// console returns everything that the pages and the browser have written there.
func (b *browser) console() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.consoleMessages)
}

func run[T any](t *testing.T, b *browser, action chromedp.Action[T]) T {
	t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, rig.Timeout)
	defer cancel()
	return rig.Must(chromedp.Run(ctx, action))(t)
}

func (b *browser) do(t *testing.T, steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	run(t, b, chromedp.Steps(steps...))
}

func (b *browser) text(t *testing.T, script string) string {
	t.Helper()
	return run(t, b, chromedp.Evaluate[string]("String("+script+")"))
}

func (b *browser) expect(t *testing.T, script, want string) {
	t.Helper()
	if got := b.text(t, script); got != want {
		t.Errorf("%s is %q, want %q, at %s", script, got, want, b.text(t, "location"))
	}
}

func (b *browser) await(t *testing.T, condition string) {
	t.Helper()
	rig.EventuallyNoError(t, func() error {
		ctx, cancel := context.WithTimeout(b.ctx, 10*time.Second)
		defer cancel()
		holds, err := chromedp.Run(ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
		if err == nil && holds { // evaluation fails during navigation
			return nil
		}
		text, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText"))
		return fmt.Errorf("still waiting until %s; the page says:\n%s", condition, text)
	})
}

// awaitRefresh returns once the page has refreshed itself.
func (b *browser) awaitRefresh(t *testing.T) {
	t.Helper()
	const clock = `document.querySelector(".clock").textContent`
	b.await(t, clock+" !== `"+b.text(t, clock)+"`")
}

// screen is a screen size and a color scheme.
type screen struct {
	name          string
	width, height int64
	scheme        string
}

var screens = []screen{
	{"desktop-light", 1280, 860, "light"}, {"desktop-dark", 1280, 860, "dark"},
	{"phone-light", 390, 760, "light"}, {"phone-dark", 375, 760, "dark"},
}

func (b *browser) emulate(t *testing.T, s screen) {
	t.Helper()
	b.do(t, chromedp.EmulateViewport(s.width, s.height))
	rig.Must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: s.scheme}},
	}))(t)
}

// clipped lists the labels that are cut off: in a menu, at a chart's edge, or by an element that hides its overflow.
const clipped = `[...document.querySelectorAll("main :is(select, svg text, a, b, span, h3, dt, th)")].filter(e => {
	if (e.matches("select")) {
		const canvas = document.createElement("canvas").getContext("2d"), arrow = 20;
		canvas.font = getComputedStyle(e).font;
		return canvas.measureText(e.selectedOptions[0].text).width + arrow > e.clientWidth;
	}
	if (e.matches("text")) {
		const label = e.getBoundingClientRect(), chart = e.closest("figure").getBoundingClientRect();
		return label.left < chart.left || label.right > chart.right;
	}
	return e.scrollWidth > e.clientWidth + 1 && getComputedStyle(e).overflowX === "hidden";
}).map(e => e.textContent)`

func (b *browser) expectFits(t *testing.T, s screen) {
	t.Helper()
	b.expect(t, "document.documentElement.scrollWidth", fmt.Sprint(s.width))
	b.expect(t, clipped, "")
}

func (b *browser) screenshot(t *testing.T, name string) {
	t.Helper()
	if dir := os.Getenv("THUMPER_SCREENSHOTS"); dir != "" {
		rig.WriteFile(t, dir, name+".png", string(run(t, b, chromedp.FullScreenshot(100))))
	}
}
