package web

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// chart is drawn in a box of 100 by 100 that stretches to fit, so it needs no script and suits any width.
type chart struct {
	Title, Value, Limit string
	Over                bool
	Series              []series
	// LimitY is where the limit's line goes, if there is one.
	LimitY float64
	// Top and Middle label the values, Start and Halfway the times.
	Top, Middle, Start, Halfway string
	// Unseen is where the time begins that there is no data for; 0 if there is none.
	Unseen float64
}

type series struct {
	Name, Latest string
	Line, Area   string
	points       []point
}

// point is a value at a time in Unix milliseconds. A negative value is unknown, and breaks the line.
type point struct {
	At    int64
	Value float64
}

// frame maps times and values into the box.
type frame struct {
	from, to int64
	top      float64
}

func tenths(value float64) float64 { return math.Round(value*10) / 10 }

func (f frame) x(at int64) float64 {
	return tenths(min(max(100*float64(at-f.from)/float64(f.to-f.from), 0), 100))
}

func (f frame) y(value float64) float64 { return tenths(100 - 100*value/max(f.top, 1e-9)) }

// runs yields the stretches in which the value is known.
func runs(points []point) (all [][]point) {
	for len(points) > 0 {
		end := slices.IndexFunc(points, func(p point) bool { return p.Value < 0 })
		if end < 0 {
			return append(all, points)
		}
		if end > 0 {
			all = append(all, points[:end])
		}
		points = points[end+1:]
	}
	return all
}

func (f frame) line(points []point) string {
	var path strings.Builder
	for _, run := range runs(points) {
		// Starting with a line to itself makes a lone point show as a dot.
		fmt.Fprintf(&path, "M%g %g", f.x(run[0].At), f.y(run[0].Value))
		for _, p := range run {
			fmt.Fprintf(&path, "L%g %g", f.x(p.At), f.y(p.Value))
		}
	}
	return path.String()
}

func (f frame) area(points []point) string {
	var path strings.Builder
	for _, run := range runs(points) {
		fmt.Fprintf(&path, "%sV100H%gZ", f.line(run), f.x(run[0].At))
	}
	return path.String()
}

// roundUp returns a round number at or above value, whose half is round too.
func roundUp(value float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(max(value, 2))))
	for _, step := range []float64{1, 2, 4, 6, 8} {
		if step*power >= max(value, 2) {
			return step * power
		}
	}
	return 10 * power
}

// roundUpSeconds is roundUp on the clock's steps.
func roundUpSeconds(value float64) float64 {
	for _, unit := range []float64{1, 60, 3600} {
		if top := roundUp(value / unit); top <= 60 {
			return top * unit
		}
	}
	return roundUp(value/86400) * 86400
}

// draw fits the series and the limit into the frame.
func (c chart) draw(f frame, limit model.Maybe[float64], unit model.Unit) chart {
	round, format := roundUp, compact
	if unit == model.Seconds {
		round, format = roundUpSeconds, func(v float64) string { return display.Value(unit, v) }
	}
	highest := limit.Or(0)
	for _, s := range c.Series {
		for _, p := range s.points {
			highest = max(highest, p.Value)
		}
	}
	f.top = round(highest * 1.05)
	c.Top, c.Middle = format(f.top), format(f.top/2)
	if limit.Known {
		c.LimitY = f.y(limit.Value)
	}
	for i, s := range c.Series {
		c.Series[i].Line = f.line(s.points)
		if len(c.Series) == 1 {
			c.Series[i].Area = f.area(s.points)
		}
	}
	length := time.Duration(f.to-f.from) * time.Millisecond
	c.Start, c.Halfway = display.Duration(length), display.Duration(length/2)
	return c
}

// Empty reports whether there is nothing to draw.
func (c chart) Empty() bool {
	return !slices.ContainsFunc(c.Series, func(s series) bool { return s.Line != "" })
}

func (m *moment) charts(q *row, d *QueueDetail) []chart {
	// The frame ends now, so that the age of stale data shows as an empty stretch.
	f := frame{to: m.now.UnixMilli()}
	length := time.Minute
	if len(d.History) > 0 {
		length = max(length, m.now.Sub(d.History[0].At))
	}
	f.from = f.to - (length + time.Minute - 1).Truncate(time.Minute).Milliseconds()

	course := func(value func(Sample) float64) []series {
		return []series{{points: convert(d.History, func(s Sample) point { return point{s.At.UnixMilli(), value(s)} })}}
	}
	messages := func(title string, now, limit model.Count, drawn []series) chart {
		c := chart{Title: title, Value: formatCount(now), Series: drawn, Over: now.Known && limit.Known && now.Value > limit.Value}
		if limit.Known {
			c.Limit = formatCount(limit)
		}
		return c.draw(f, model.Maybe[float64]{Value: float64(limit.Value), Known: limit.Known}, model.Messages)
	}

	ready := course(func(s Sample) float64 { return float64(s.Ready) })
	if live, ok := q.report.Probed[q.Profile.ID]; ok && !q.stale {
		ready[0].points = append(ready[0].points, point{q.report.At.UnixMilli(), float64(live)})
	}
	readyLimit := d.Limits.Ready
	if d.Limits.DeadLetters.Known {
		readyLimit = d.Limits.DeadLetters
	} else if full := d.Settings.MaxLength; full.Known && full.Value < readyLimit.Or(math.MaxInt64) {
		readyLimit = full
	}
	charts := []chart{
		messages("Ready", d.Ready, readyLimit, ready),
		messages("Unacknowledged", d.Unacked, d.Limits.Unacked, course(func(s Sample) float64 { return float64(s.Unacked) })),
		rateChart(d.Rates).draw(f, model.Maybe[float64]{}, ""),
		waitChart(d, course(func(s Sample) float64 { return s.Wait.Or(-1) })).draw(f, d.Limits.Wait, model.Seconds),
	}
	for i := 0; i < len(charts) && q.stale; i++ {
		charts[i].Unseen = f.x(sweepOf(q.report).LastSuccess.UnixMilli())
	}
	return charts
}

func waitChart(d *QueueDetail, drawn []series) chart {
	c := chart{Title: "Oldest message's wait", Value: formatSeconds(d.Wait), Series: drawn}
	if d.Wait.Known && d.WaitAtLeast {
		c.Value = "≥ " + c.Value
	}
	if d.Limits.Wait.Known {
		c.Limit, c.Over = formatSeconds(d.Limits.Wait), d.Wait.Or(0) > d.Limits.Wait.Value
	}
	return c
}

func rateChart(rates []Rates) chart {
	steps := func(name string, value func(Rates) float64) series {
		s := series{Name: name, Latest: absent}
		for i, r := range rates {
			if i > 0 && !r.From.Equal(rates[i-1].To) {
				s.points = append(s.points, point{Value: -1})
			}
			s.points = append(s.points, point{r.From.UnixMilli(), value(r)}, point{r.To.UnixMilli(), value(r)})
			s.Latest = compact(value(r))
		}
		return s
	}
	return chart{Title: "Messages a second", Series: []series{
		steps("published", func(r Rates) float64 { return r.Published }),
		steps("completed", func(r Rates) float64 { return r.Completed }),
		steps("redelivered", func(r Rates) float64 { return r.Redelivered }),
	}}
}
