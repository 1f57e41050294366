package apps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	prommodel "github.com/prometheus/common/model"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

// scrapedAtLabel marks the series that carry the time of each replica's last scrape.
const scrapedAtLabel = "thumper_taken"

// prometheus reads the replicas' series from a server that scrapes them.
type prometheus struct {
	request
	name, selector string
}

func newPrometheus(app model.App) (replicaReader, error) {
	base, err := url.Parse(app.Prometheus.URL)
	if err != nil {
		return nil, outbound.WithoutURL(err)
	}
	client, err := outbound.Client(app.TLS, app.Timeout)
	if err != nil {
		return nil, err
	}
	p := &prometheus{name: problem.URL(base), selector: matchers(app.Prometheus.Labels)}
	names := append(slices.Sorted(maps.Keys(mappings)), startTime, "up")
	const format = `{__name__=~"%s",%s} or label_replace(timestamp(up{%[2]s}), %q, "1", "", "")`
	query := fmt.Sprintf(format, strings.Join(names, "|"), p.selector, scrapedAtLabel)
	address := base.JoinPath("api/v1/query")
	address.RawQuery = url.Values{"query": {query}}.Encode()
	p.request = request{app: &app, client: client, url: address, accept: "application/json"}
	return p, nil
}

// matchers writes labels as PromQL, whose strings are quoted as Go's are.
func matchers(labels map[string]string) string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		value := strconv.Quote(labels[name])
		if !prommodel.LegacyValidation.IsValidLabelName(name) {
			name = strconv.Quote(name)
		}
		all = append(all, name+"="+value)
	}
	return strings.Join(all, ",")
}

func (p *prometheus) close() { p.client.CloseIdleConnections() }

func (p *prometheus) read(ctx context.Context, found func(reading)) {
	replicas, failure := get(ctx, p.request, parseQuery)
	if failure != nil {
		found(reading{replica: p.name, problem: failure})
	} else if len(replicas) == 0 {
		const fix = "Check the app's prometheus.labels, and that Prometheus scrapes the app."
		found(reading{replica: p.name, noReplica: true, problem: problem.New(fix, "it has no series with %s", p.selector)})
	}
	for _, one := range replicas {
		found(*one)
	}
}

// parseQuery groups an instant query's series by replica.
func parseQuery(body io.Reader) (map[string]*reading, error) {
	content, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	var reply struct {
		Status    string
		IsPartial bool
		Data      struct{ Result []prommodel.Sample }
	}
	err = json.Unmarshal(content, &reply, json.MatchCaseInsensitiveNames(true), jsontext.AllowInvalidUTF8(true))
	if err != nil || reply.Status != "success" || reply.IsPartial {
		return nil, errors.New("its reply is not the complete result of a Prometheus query")
	}
	replicas := map[string]*reading{}
	for _, series := range reply.Data.Result {
		name := replicaName(series.Metric)
		if replicas[name] == nil {
			replicas[name] = &reading{replica: name}
		}
		replicas[name].addSeries(series)
	}
	if len(replicas) > maxReplicas {
		return nil, fmt.Errorf("the labels select more than %d replicas", maxReplicas)
	}
	return replicas, nil
}

func replicaName(labels prommodel.Metric) string {
	name := cmp.Or(string(labels[prommodel.InstanceLabel]), "the app")
	if job := labels[prommodel.JobLabel]; job != "" {
		name += " of job " + string(job)
	}
	return name
}

func (r *reading) addSeries(series prommodel.Sample) {
	name, value := string(series.Metric[prommodel.MetricNameLabel]), float64(series.Value)
	switch {
	case series.Metric[scrapedAtLabel] != "":
		if isValid(value) {
			r.scrapedAt = max(r.scrapedAt, value)
		}
	case name == "up" && value == 0:
		r.problem = problem.New("See its error on Prometheus's Targets page.", "Prometheus cannot scrape it")
	case isKnownSeries(name):
		r.samples = append(r.samples, sample{name: name, labels: series.Metric, value: value})
	}
}
