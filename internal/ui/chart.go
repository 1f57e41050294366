package ui

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api"
	"github.com/thumper/thumper/model"
)

// chart is drawn in an SVG box of 100 by 100 that stretches to fit, so it needs no script and works at any width.
type chart struct {
	Title, Value, Limit string
	Breached            bool
	Series              []series
	// LimitY is the position of the limit's line, if there is one.
	LimitY float64
	// Top and Middle label the values. Start and Halfway label the times.
	Top, Middle, Start, Halfway string
	// StaleX is where the time without data begins, or 0 if the data is current.
	StaleX float64
}

type series struct {
	Name, Latest string
	Line, Area   string
	points       []point
}

// point is a value at a time in Unix milliseconds. A negative value is unknown, and makes a gap in the line.
type point struct {
	at    int64
	value float64
}

// Charts returns the charts of the page's queue.
func (p *page) Charts() []chart {
	d, report := p.Queue, p.Queue.Row.Report
	// The time axis ends now, so that the age of stale data shows as an empty range.
	length := time.Minute
	if len(d.History) > 0 {
		length = max(length, p.Now.Sub(d.History[0].At))
	}
	length = (length + time.Minute - 1).Truncate(time.Minute)
	a := axes{from: p.Now.Add(-length).UnixMilli(), to: p.Now.UnixMilli()}

	var ready, unacked, wait series
	for _, s := range d.History {
		ready.points = append(ready.points, point{s.At.UnixMilli(), float64(s.Ready)})
		unacked.points = append(unacked.points, point{s.At.UnixMilli(), float64(s.Unacked)})
		wait.points = append(wait.points, point{s.At.UnixMilli(), s.Wait.Or(-1)})
	}
	if probed, ok := report.Probed[d.Row.Profile.ID]; ok && !d.Stale {
		ready.points = append(ready.points, point{report.At.UnixMilli(), float64(probed)})
	}
	breaching := report.Breaching(d.Row.Profile.ID)
	messageChart := func(title string, s series, value, limit model.Count, rule model.Rule) chart {
		c := chart{Title: title, Value: formatCount(value), Series: []series{s}, Breached: breaching.Has(rule)}
		if limit.Known {
			c.Limit = formatCount(limit)
		}
		return c.draw(a, float64(limit.Or(0)), model.Messages)
	}
	waitChart := chart{Title: "Oldest message's wait", Series: []series{wait}, Breached: breaching.Has(model.Wait)}
	waitChart.Value = formatWait(d.Queue)
	if d.Limits.Wait.Known {
		waitChart.Limit = formatSeconds(d.Limits.Wait)
	}
	readyLimit, readyRule := d.Row.Profile.ReadyLimit()
	charts := []chart{
		messageChart("Ready", ready, d.Ready, readyLimit, readyRule),
		messageChart("Unacknowledged", unacked, d.Unacked, d.Limits.Unacked, model.Unacked),
		rateChart(d.Rates).draw(a, 0, ""),
		waitChart.draw(a, d.Limits.Wait.Or(0), model.Seconds),
	}
	if d.Type == model.Stream { // it has a lag in place of unacknowledged messages and a wait
		lag := lagSeries(d.Row.Lags, a.from, d.SeenAt.UnixMilli())
		charts = []chart{
			messageChart("Highest consumer lag", lag, d.Lag, d.Limits.Lag, model.StreamLag),
			messageChart("Length", ready, d.Ready, model.Count{}, readyRule), rateChart(d.Rates).draw(a, 0, ""),
		}
	}
	if d.Stale {
		for i := range charts {
			charts[i].StaleX = a.x(d.SeenAt.UnixMilli())
		}
	}
	return charts
}

// lagSeries continues the last sample until the time of the latest sweep.
func lagSeries(samples []model.LagSample, from, swept int64) (s series) {
	for _, sample := range samples {
		if sample.At <= from {
			s.points = nil
		}
		s.points = append(s.points, point{sample.At, float64(sample.Lag)})
	}
	if n := len(s.points); n > 0 {
		s.points = append(s.points, point{swept, s.points[n-1].value})
	}
	return s
}

func rateChart(rates []api.Rates) chart {
	c := chart{Title: "Messages per second"}
	for n, name := range []string{"published", "completed", "redelivered"} {
		s := series{Name: name, Latest: unknownNumber}
		for i, r := range rates {
			if i > 0 && !r.From.Equal(rates[i-1].To) {
				s.points = append(s.points, point{value: -1})
			}
			value := []float64{r.Published, r.Completed, r.Redelivered}[n]
			s.points = append(s.points, point{r.From.UnixMilli(), value}, point{r.To.UnixMilli(), value})
			s.Latest = formatShort(value)
		}
		c.Series = append(c.Series, s)
	}
	return c
}

// draw scales the value axis to fit the series and the limit, and computes the paths and labels.
func (c chart) draw(a axes, limit float64, unit model.Unit) chart {
	const headroom = 1.05
	round, format := roundUp, formatShort
	if unit == model.Seconds {
		round, format = roundUpSeconds, func(v float64) string { return display.Value(unit, v) }
	}
	highest := limit
	for _, s := range c.Series {
		for _, p := range s.points {
			highest = max(highest, p.value)
		}
	}
	a.top = round(highest * headroom)
	for i, s := range c.Series {
		c.Series[i].Line, c.Series[i].Area = a.paths(s.points)
	}
	length := time.Duration(a.to-a.from) * time.Millisecond
	c.Top, c.Middle, c.LimitY = format(a.top), format(a.top/2), a.y(limit)
	c.Start, c.Halfway = display.Duration(length), display.Duration(length/2)
	return c
}

// Empty reports whether there is nothing to draw.
func (c chart) Empty() bool {
	return !slices.ContainsFunc(c.Series, func(s series) bool { return s.Line != "" })
}

// axes map times and values into the box.
type axes struct {
	from, to int64
	top      float64
}

func (a axes) x(at int64) float64 {
	return min(max(percent(float64(at-a.from), float64(a.to-a.from)), 0), 100)
}

func (a axes) y(value float64) float64 { return percent(a.top-value, a.top) }

// paths returns the SVG paths of the line through the points, and of the area under it.
func (a axes) paths(points []point) (line, area string) {
	var run string // the line since the last gap
	var startX float64
	for i, p := range points {
		if p.value < 0 {
			continue
		}
		x, y := a.x(p.at), a.y(p.value)
		if run == "" {
			run, startX = fmt.Sprintf("M%g %g", x, y), x
		}
		// The first point gets a line to itself, so that a single point shows as a dot.
		run += fmt.Sprintf("L%g %g", x, y)
		if i == len(points)-1 || points[i+1].value < 0 {
			line, area, run = line+run, area+fmt.Sprintf("%sV100H%gZ", run, startX), ""
		}
	}
	return line, area
}

// roundUp returns a round number that is at least value, and whose half is round too.
func roundUp(value float64) float64 {
	const minTop = 2
	value = max(value, minTop)
	power := math.Pow(10, math.Floor(math.Log10(value)))
	for _, step := range []float64{1, 2, 4, 6, 8} {
		if step*power >= value {
			return step * power
		}
	}
	return 10 * power
}

// roundUpSeconds rounds up to a round number of seconds, minutes, hours or days.
func roundUpSeconds(value float64) float64 {
	const second, minute, hour, day = 1, 60, 3600, 86400
	const maxUnits = 60
	for _, unit := range []float64{second, minute, hour} {
		if top := roundUp(value / unit); top <= maxUnits {
			return top * unit
		}
	}
	return roundUp(value/day) * day
}
