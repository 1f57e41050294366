package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	prommodel "github.com/prometheus/common/model"
)

// Prometheus is a temporary Prometheus.
type Prometheus struct {
	*Process
	URL string
}

// NewPrometheus starts a Prometheus with that config for one test, and waits until it answers queries.
func NewPrometheus(t testing.TB, config string) *Prometheus {
	t.Helper()
	program, dir, address := Must(Program("prometheus"))(t), t.TempDir(), Loopback(FreePort())
	cmd := exec.Command(program, "--config.file="+WriteFile(t, dir, "prometheus.yml", config),
		"--storage.tsdb.path="+filepath.Join(dir, "data"), "--web.listen-address="+address)
	p := &Prometheus{Process: Must(Start(cmd))(t), URL: "http://" + address}
	t.Cleanup(p.Kill)
	Check(t, p.Await(t.Context(), func() error {
		_, err := p.Query("up")
		return err
	}))
	return p
}

// Query evaluates an expression now.
func (p *Prometheus) Query(query string) (prommodel.Vector, error) {
	var data struct{ Result prommodel.Vector }
	err := p.get("query", url.Values{"query": {query}}, &data)
	return data.Result, err
}

// QueryRange evaluates an expression at each step of the last span.
func (p *Prometheus) QueryRange(query string, span, step time.Duration) (prommodel.Matrix, error) {
	var data struct{ Result prommodel.Matrix }
	now := time.Now().UTC()
	err := p.get("query_range", url.Values{
		"query": {query}, "step": {fmt.Sprint(step.Seconds())},
		"start": {now.Add(-span).Format(time.RFC3339Nano)}, "end": {now.Format(time.RFC3339Nano)},
	}, &data)
	return data.Result, err
}

// LabelValues lists a label's values in the series that match.
func (p *Prometheus) LabelValues(label, match string) (values []string, err error) {
	err = p.get("label/"+label+"/values", url.Values{"match[]": {match}}, &values)
	return values, err
}

// RuleErrors returns the errors of the rules whose latest evaluation failed.
func (p *Prometheus) RuleErrors() error {
	var data struct {
		Groups []struct {
			Rules []struct{ Name, LastError string }
		}
	}
	err := p.get("rules", nil, &data)
	for _, group := range data.Groups {
		for _, rule := range group.Rules {
			if rule.LastError != "" {
				err = errors.Join(err, fmt.Errorf("%s: %s", rule.Name, rule.LastError))
			}
		}
	}
	return err
}

func (p *Prometheus) get(path string, parameters url.Values, data any) error {
	response, err := serviceClient.Get(p.URL + "/api/v1/" + path + "?" + parameters.Encode())
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply := struct {
		Data  any
		Error string
	}{Data: data}
	err = json.NewDecoder(response.Body).Decode(&reply)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, reply.Error)
	}
	return err
}
