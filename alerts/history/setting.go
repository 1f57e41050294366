package history

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	// shortBreach is the longest breach for which a longer `for` is better advice than a higher limit.
	shortBreach = 15 * time.Minute
	// forMargin allows for sweeps that are a little later or earlier the next time.
	forMargin = 15 * time.Second
)

// limitKeys has the contract key that each rule's value is compared with, and the unit of that value.
var limitKeys = map[string]struct {
	key  string
	unit model.Unit
}{
	model.Backlog.String():         {"max_ready", model.Messages},
	model.Unacked.String():         {"max_unacked", model.Messages},
	model.StreamLag.String():       {"max_lag", model.Messages},
	model.DeadLetters.String():     {"max_dead_letters", model.Messages},
	model.Unroutable.String():      {"max_unroutable", model.Messages},
	model.Wait.String():            {"max_wait", model.Seconds},
	model.Stalled.String():         {"max_processing", model.Seconds},
	model.SilentPublisher.String(): {"max_silence", model.Seconds},
	model.ConsumerErrors.String():  {"max_error_ratio", model.Ratio},
	model.Retries.String():         {"max_retry_ratio", model.Ratio},
}

// setting returns a line for the contract, with which the breach would not have fired.
func (b *breach) setting() string {
	lasted := time.Duration(b.Lasted) * time.Second
	// Dead letters stay until someone acts, so their time says nothing.
	short := lasted <= shortBreach && b.Rule != model.DeadLetters.String()
	switch {
	case len(b.LossCauses) > 0:
		return "may_lose: [" + strings.Join(slices.Sorted(slices.Values(b.LossCauses)), ", ") + "]"
	case b.Peak > 0 && !short:
		return limitKeys[b.Rule].key + ": " + b.limit()
	}
	return fmt.Sprintf("rules: {%s: {for: %s}}", b.Rule, roundUpDuration(lasted+forMargin))
}

func (b *breach) limit() string {
	switch limitKeys[b.Rule].unit {
	case model.Seconds:
		return roundUpDuration(time.Duration(b.Peak*float64(time.Second)) + forMargin)
	case model.Ratio:
		return strconv.Itoa(min(int(math.Ceil(b.Peak*100)), 100)) + "%"
	}
	count := strconv.FormatFloat(roundUp(b.Peak), 'f', 0, 64)
	if b.Span > 0 {
		count += "/" + roundUpDuration(time.Duration(b.Span)*time.Second)
	}
	return count
}

// roundUp keeps two significant digits of a count.
func roundUp(n float64) float64 {
	step := math.Pow(10, max(math.Floor(math.Log10(n))-1, 0))
	return math.Ceil(n/step) * step
}

func roundUpDuration(d time.Duration) string {
	step := time.Minute
	if d > 2*time.Hour {
		step = time.Hour
	}
	return display.Duration((d + step - 1).Truncate(step))
}
