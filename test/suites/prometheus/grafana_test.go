package prometheus

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	prommodel "github.com/prometheus/common/model"

	"github.com/thumper/thumper/test/rig"
)

// This file does what Grafana does between a dashboard's JSON and Prometheus.

func TestMain(m *testing.M) { rig.Main(m) }

// query belongs to a panel, an annotation or a variable.
type query struct {
	dashboard, title, kind, expr string
	instant                      bool
	steps                        []step
}

type step struct {
	Value *float64
	Color string
}

func (q query) String() string { return q.dashboard + ": " + q.title + ": " + q.expr }

// color is what a stat panel shows for its values. With no value, it is the color of the base step.
func (q query) color(values prommodel.Matrix) string {
	color := q.steps[0].Color
	for _, s := range q.steps[1:] {
		if len(values) > 0 && float64(values[0].Values[0].Value) >= *s.Value {
			color = s.Color
		}
	}
	return color
}

func queries(t *testing.T) (all []query) {
	t.Helper()
	paths := rig.Must(filepath.Glob(rig.Root() + "/dashboards/json/*.json"))(t)
	if len(paths) != 7 {
		t.Fatalf("the dashboards are %q", paths)
	}
	for _, path := range paths {
		var d struct {
			UID    string
			Panels []struct {
				Title, Type string
				Targets     []struct {
					Expr    string
					Instant bool
				}
				FieldConfig struct {
					Defaults struct{ Thresholds struct{ Steps []step } }
				}
			}
			Annotations, Templating struct {
				List []struct{ Name, Type, Expr, Query string }
			}
		}
		rig.Check(t, json.Unmarshal(rig.Must(os.ReadFile(path))(t), &d))
		declared := map[string]bool{"__range": true, "__rate_interval": true}
		add := func(q query) {
			for _, use := range variableUse.FindAllStringSubmatch(q.expr, -1) {
				if !declared[use[1]] {
					t.Errorf("%s is not declared before %s", use[0], q)
				}
			}
			all = append(all, q)
		}
		for _, v := range d.Templating.List {
			if v.Type == "query" {
				add(query{dashboard: d.UID, title: v.Name, kind: "variable", expr: v.Query})
			}
			declared[v.Name] = true
		}
		for _, a := range d.Annotations.List {
			add(query{dashboard: d.UID, title: a.Name, kind: "annotation", expr: a.Expr})
		}
		for _, p := range d.Panels {
			for _, target := range p.Targets {
				add(query{d.UID, p.Title, p.Type, target.Expr, target.Instant, p.FieldConfig.Defaults.Thresholds.Steps})
			}
		}
	}
	return all
}

// selection is the chosen values of each variable. One that is left out is on All.
type selection map[string][]string

var (
	variableUse = regexp.MustCompile(`\$(\w+)`)
	labelValues = regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	// The data source escapes twice: for a regular expression, and for a quoted string. It
	// includes double quotes only with the feature toggle that deploy/compose.yml turns on.
	regexSpecial = regexp.MustCompile(`[\\"$^*{}[\]'+?.()|]`)
	quoteEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
)

const timeRange = 2 * time.Minute

func (s selection) fill(expr string) string {
	builtIn := strings.NewReplacer("$__range", prommodel.Duration(timeRange).String(), "$__rate_interval", "30s")
	expr = builtIn.Replace(expr)
	return variableUse.ReplaceAllStringFunc(expr, func(use string) string {
		var escaped []string
		for _, value := range s[use[1:]] {
			escaped = append(escaped, quoteEscaper.Replace(regexSpecial.ReplaceAllString(value, `\$0`)))
		}
		switch len(escaped) {
		case 0:
			return ".*"
		case 1:
			return escaped[0]
		}
		return "(" + strings.Join(escaped, "|") + ")"
	})
}

// evaluate runs a query. A variable's values come back as series.
func evaluate(t *testing.T, p *rig.Prometheus, q query, s selection) (result prommodel.Matrix) {
	t.Helper()
	var err error
	expr := s.fill(q.expr)
	switch {
	case q.kind == "variable":
		parts := labelValues.FindStringSubmatch(expr)
		var values []string
		values, err = p.LabelValues(parts[2], parts[1])
		for _, value := range values {
			metric := prommodel.Metric{prommodel.LabelName(parts[2]): prommodel.LabelValue(value)}
			result = append(result, &prommodel.SampleStream{Metric: metric})
		}
	case q.instant:
		var vector prommodel.Vector
		vector, err = p.Query(expr)
		for _, sample := range vector {
			values := []prommodel.SamplePair{{Value: sample.Value}}
			result = append(result, &prommodel.SampleStream{Metric: sample.Metric, Values: values})
		}
	default:
		result, err = p.QueryRange(expr, timeRange, 5*time.Second)
	}
	if err != nil {
		t.Fatalf("%s\nwith %q: %v", q, s, err)
	}
	return result
}

// startPrometheus starts a Prometheus on the shipped config, with a shorter interval and these targets.
func startPrometheus(t *testing.T, interval, thumper, shop string) *rig.Prometheus {
	t.Helper()
	dir := rig.Root() + "/deploy/prometheus/"
	host := func(url string) string { return strings.Split(url, "/")[2] }
	return rig.NewPrometheus(t, strings.NewReplacer(
		"15s", interval, "[rules.yml]", fmt.Sprintf("[%q]", dir+"rules.yml"),
		"thumper:9742", host(thumper), "shop:9743", host(shop),
	).Replace(string(rig.Must(os.ReadFile(dir+"prometheus.yml"))(t))))
}

func await(t *testing.T, p *rig.Prometheus, expr string) {
	t.Helper()
	rig.Eventually(t, "Prometheus has "+expr, func() bool { return len(rig.Must(p.Query(expr))(t)) > 0 })
}
