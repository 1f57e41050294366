package slack_test

import (
	"strings"
	"testing"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/model"
)

func TestFiguresShowOnlyWhereTheyAddToTheSummary(t *testing.T) {
	for _, c := range []struct {
		summary string
		limit   float64
		trend   []float32
		want    string
	}{
		{"12,400 messages ready, over the limit of 5,000", 5000, nil, ""},
		{"12,400 messages ready, of at most 13,000; it then drops", 13000, nil, ""},
		{"12,400 messages ready, over the limit of 5,000", 5000, []float32{0, 12400}, "Trend ▁█\n"},
		{"12,400 dead letters in orders.dlq", 0, nil, ""},
		{"12,400 dead letters in orders.dlq", 400, nil, "Limit 400 messages\n"},
	} {
		in := orders()
		f := &in.Findings[0]
		f.Summary, f.Limit, f.Trend = c.summary, model.Some(c.limit), c.trend
		if text := render.Text(links, postOf(notify.Opened, in)); !strings.Contains(text, c.summary+"\n"+c.want+"Likely cause") {
			t.Errorf("want %q after the summary:\n%s", c.want, text)
		}
	}
}
