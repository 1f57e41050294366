package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// sample is the values of one measure. Times are in seconds, and sizes in bytes.
type sample []float64

func (s sample) median() float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// dividedBy divides each value by the median of base.
func (s sample) dividedBy(base sample) (ratios sample) {
	for _, value := range s {
		ratios = append(ratios, value/base.median())
	}
	return ratios
}

// format prints the median and the range.
func (s sample) format(u unit) string {
	switch len(s) {
	case 0:
		return "no sample"
	case 1:
		return u(s[0])
	}
	return fmt.Sprintf("%s (%s to %s)", u(s.median()), u(slices.Min(s)), u(slices.Max(s)))
}

func timed(work func()) float64 {
	began := time.Now()
	work()
	return time.Since(began).Seconds()
}

type unit func(float64) string

// number keeps three significant digits, and never uses an exponent.
func number(v float64) string {
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", v), 64) // it parses what was just printed
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func seconds(v float64) string {
	if math.Abs(v) < 1 {
		return number(1000*v) + " ms"
	}
	return number(v) + " s"
}

func size(v float64) string {
	if v < 1e6 {
		return number(v/1e3) + " KB"
	}
	return number(v/1e6) + " MB"
}

func percent(v float64) string { return number(100*v) + "%" }

func ratio(v float64) string {
	if v > 0 && v <= 0.2 {
		return "1/" + number(1/v)
	}
	return number(v) + "x"
}

// target is a bound on a median. The zero target is none.
type target struct {
	bound float64
	// side is 1 for an upper bound, and -1 for a lower one.
	side float64
}

func atMost(bound float64) target  { return target{bound, 1} }
func atLeast(bound float64) target { return target{bound, -1} }

// cells returns the last two cells of a row: the target and the result.
func (t target) cells(s sample, u unit) []string {
	if t.side == 0 {
		return []string{"", ""}
	}
	words, result := "at most ", "**missed**"
	if t.side < 0 {
		words = "at least "
	}
	if t.side*s.median() <= t.side*t.bound {
		result = "met"
	}
	return []string{words + u(t.bound), result}
}

// table is printed once it is complete, because progress goes to the same terminal.
type table struct {
	title string
	rows  [][]string
}

func newTable(title string, columns ...string) *table {
	return &table{title, [][]string{columns, slices.Repeat([]string{"---"}, len(columns))}}
}

// comparison starts a table for compare.
func comparison(title, ours, theirs string) *table {
	return newTable(title, "Measure", ours, theirs, "Ratio", "Target", "Result")
}

// bounds starts a table for bound.
func bounds(title string) *table { return newTable(title, "Measure", "Measured", "Target", "Result") }

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

// compare adds a row whose target is for the ratio of the two.
func (t *table) compare(measure string, ours, theirs sample, u unit, goal target) {
	ratios := ours.dividedBy(theirs)
	row := []string{measure, ours.format(u), theirs.format(u), ratios.format(ratio)}
	t.add(append(row, goal.cells(ratios, ratio)...)...)
}

// bound adds a row whose target is for the value itself.
func (t *table) bound(measure string, s sample, u unit, goal target) {
	t.add(append([]string{measure, s.format(u)}, goal.cells(s, u)...)...)
}

func (t *table) String() string {
	text := "\n### " + t.title + "\n\n"
	for _, row := range t.rows {
		text += "| " + strings.Join(row, " | ") + " |\n"
	}
	return text
}

func (t *table) print() { fmt.Print(t) }
