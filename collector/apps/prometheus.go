package apps

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	prommodel "github.com/prometheus/common/model"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

// takenLabel marks the series that carry the time of each replica's last scrape.
const takenLabel = "thumper_taken"

// prometheus reads the replicas' series from a server that scrapes them.
type prometheus struct {
	request
	name, selector string
}

func newPrometheus(app model.App) (*prometheus, error) {
	base, err := url.Parse(app.Prometheus.URL)
	if err != nil {
		return nil, outbound.WithoutURL(err)
	}
	client, err := outbound.Client(app.TLS, app.Timeout)
	if err != nil {
		return nil, err
	}
	p := &prometheus{name: shown(base), selector: matchers(app.Prometheus.Labels)}
	names := append(slices.Sorted(maps.Keys(mappings)), startTime, "up")
	query := fmt.Sprintf(`{__name__=~"%s",%s} or label_replace(timestamp(up{%[2]s}), %q, "1", "", "")`, strings.Join(names, "|"), p.selector, takenLabel)
	address := base.JoinPath("api/v1/query")
	address.RawQuery = url.Values{"query": {query}}.Encode()
	p.request = request{app: &app, client: client, url: address.String(), accept: "application/json"}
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
	var replicas map[string]*reading
	problem := p.get(ctx, func(body io.Reader) (err error) {
		replicas, err = parseQuery(body)
		return err
	})
	switch {
	case problem != nil:
		found(reading{replica: p.name, problem: problem})
	case len(replicas) == 0:
		found(reading{replica: p.name, absent: true, problem: &model.Problem{
			Reason: "it has no series with " + p.selector, Fix: "Check the app's prometheus.labels, and that Prometheus scrapes the app.",
		}})
	default:
		for _, one := range replicas {
			found(*one)
		}
	}
}

// parseQuery sorts an instant query's series by replica.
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
	if json.Unmarshal(content, &reply) != nil || reply.Status != "success" || reply.IsPartial {
		return nil, errors.New("its reply is no whole result of a Prometheus query")
	}
	replicas := map[string]*reading{}
	for _, series := range reply.Data.Result {
		name := replicaName(series.Metric)
		if replicas[name] == nil {
			replicas[name] = &reading{replica: name}
		}
		replicas[name].take(series)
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

func (r *reading) take(series prommodel.Sample) {
	switch name, value := string(series.Metric[prommodel.MetricNameLabel]), float64(series.Value); {
	case series.Metric[takenLabel] != "":
		if sound(value) {
			r.taken = max(r.taken, value)
		}
	case name == "up" && value == 0:
		r.problem = &model.Problem{Reason: "Prometheus cannot scrape it", Fix: "See its error on Prometheus's Targets page."}
	case wanted(name):
		r.samples = append(r.samples, sample{name: name, labels: series.Metric, value: value})
	}
}
