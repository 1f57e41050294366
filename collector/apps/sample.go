package apps

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/prometheus/common/expfmt"
	prommodel "github.com/prometheus/common/model"
)

// sample is one series of one replica.
type sample struct {
	name   string
	labels prommodel.Metric
	value  float64
	// rise is how much a counter increased since the replica's last reading.
	rise float64
	// queue is set by setCeleryQueues.
	queue string
}

// label prefers the app's own value, which Prometheus renames if the target has a label of the same name.
func (s sample) label(name prommodel.LabelName) string {
	if value, ok := s.labels["exported_"+name]; ok {
		return string(value)
	}
	return string(s.labels[name])
}

func (s sample) has(name prommodel.LabelName) bool {
	_, ok := s.labels[name]
	return ok
}

// instrumented reports whether the sample comes from a RabbitMQ client.
func (s sample) instrumented() bool {
	m, ok := mappings[s.name]
	return ok && (m.library != openTelemetry || s.label("messaging_system") == "rabbitmq")
}

// isValid rejects values such as NaN, which would make every sum invalid.
func isValid(value float64) bool { return value >= 0 && value < math.MaxInt64 }

func isKnownSeries(name string) bool {
	_, ok := mappings[name]
	return ok || name == startTime
}

var errTooManySeries = fmt.Errorf("its RabbitMQ client series exceed the limit of %d MiB", maxKeptBytes>>20)

// parseExposition reads the text format. Only the lines of known series reach
// the parser, so an app's other metrics cost little and cannot fail the scrape.
// Without their TYPE lines, buckets and counts are parsed as plain series, as they do from Prometheus.
func parseExposition(body io.Reader) ([]sample, error) {
	kept, err := keepKnownLines(body)
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(prommodel.UTF8Validation)
	families, err := parser.TextToMetricFamilies(kept)
	if err != nil {
		// The parser's message quotes the reply, which could hold a secret.
		return nil, errors.New("its reply is not in Prometheus's text format, or is cut short")
	}
	var samples []sample
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			s := sample{name: name, labels: prommodel.Metric{}, value: metric.GetUntyped().GetValue()}
			for _, pair := range metric.GetLabel() {
				s.labels[prommodel.LabelName(pair.GetName())] = prommodel.LabelValue(pair.GetValue())
			}
			samples = append(samples, s)
		}
	}
	return samples, nil
}

func keepKnownLines(body io.Reader) (*bytes.Buffer, error) {
	var kept bytes.Buffer
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxKeptBytes)
	for lines.Scan() {
		line := bytes.TrimSpace(lines.Bytes())
		end := bytes.IndexAny(line, "{ \t")
		if end < 0 || line[0] == '#' || !isKnownSeries(string(line[:end])) {
			continue
		}
		if kept.Len()+len(line) > maxKeptBytes {
			return nil, errTooManySeries
		}
		kept.Write(line)
		kept.WriteByte('\n')
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("reading its reply: %w", err)
	}
	return &kept, nil
}
