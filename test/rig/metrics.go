package rig

import (
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	prommodel "github.com/prometheus/common/model"
)

// Metrics are the samples of one scrape.
type Metrics prommodel.Vector

// ParseMetrics reads the text format.
func ParseMetrics(text string) (Metrics, error) {
	parser := expfmt.NewTextParser(prommodel.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	return Metrics(samples), err
}

// Select returns the samples of a metric that have the labels, given as name, value, name, value.
func (m Metrics) Select(name string, labels ...string) (found Metrics) {
	labels = append([]string{prommodel.MetricNameLabel, name}, labels...)
	for _, sample := range m {
		matches := true
		for pair := range slices.Chunk(labels, 2) {
			matches = matches && string(sample.Metric[prommodel.LabelName(pair[0])]) == pair[1]
		}
		if matches {
			found = append(found, sample)
		}
	}
	return found
}

// Sum adds up what Select finds.
func (m Metrics) Sum(name string, labels ...string) (sum float64) {
	for _, sample := range m.Select(name, labels...) {
		sum += float64(sample.Value)
	}
	return sum
}

// Is reports whether Select finds exactly one sample, with that value.
func (m Metrics) Is(value float64, name string, labels ...string) bool {
	found := m.Select(name, labels...)
	return len(found) == 1 && float64(found[0].Value) == value
}

// Firing reports whether the rule fires, on a finding with those labels.
func (m Metrics) Firing(rule string, labels ...string) bool {
	return len(m.Select("thumper_finding", append([]string{"rule", rule, "state", "firing"}, labels...)...)) > 0
}
