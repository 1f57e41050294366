package deploy

import (
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/thumper/thumper/test/rig"
)

const (
	chart      = "helm/thumper"
	everything = "--values=testdata/everything.yaml"
)

// object is the parts of a Kubernetes object that these tests read.
type object struct {
	Kind     string
	Metadata struct {
		Name   string
		Labels map[string]string
	}
	Data map[string]string
	Spec yaml.Node
}

type probe struct {
	HTTP struct{ Path string } `yaml:"httpGet"`
	TCP  struct{ Port string } `yaml:"tcpSocket"`
}

type deployment struct {
	Strategy struct{ Type string }
	Template struct {
		Spec struct {
			Containers []struct {
				Args      []string
				Liveness  probe `yaml:"livenessProbe"`
				Readiness probe `yaml:"readinessProbe"`
			}
			Volumes []struct {
				Projected struct{ Sources []source }
			}
		}
	}
}

type source struct {
	ConfigMap struct{ Name string } `yaml:"configMap"`
	Secret    struct {
		Name  string
		Items []struct{ Key, Path string }
	}
}

// secrets are what a user would have created.
var secrets = map[string]map[string]string{
	"thumper":  {"rabbitmq-password": "hunter2", "slack-token": "xoxb-1"},
	"database": {"url": "postgres://thumper:hunter2@postgres/thumper"},
}

// release is the rendered objects, by kind and name.
type release map[string]object

func render(t *testing.T, args ...string) release {
	t.Helper()
	run(t, tool(t, "helm", append([]string{"lint", "--strict", chart}, args...)...))
	rendered := run(t, tool(t, "helm", append([]string{"template", "ops", chart}, args...)...))
	decoder, objects := yaml.NewDecoder(strings.NewReader(rendered)), release{}
	for {
		var o object
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			return objects
		}
		rig.Check(t, err)
		objects[o.Kind+"/"+o.Metadata.Name] = o
	}
}

func (r release) deployment(t *testing.T) (d deployment) {
	t.Helper()
	spec := r["Deployment/ops-thumper"].Spec
	rig.Check(t, spec.Decode(&d))
	return d
}

// checkConfig creates the config's volume as the kubelet would, and lets Thumper read it.
func (r release) checkConfig(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	for _, s := range r.deployment(t).Template.Spec.Volumes[0].Projected.Sources {
		files := secrets[s.Secret.Name]
		if s.ConfigMap.Name != "" {
			files = r["ConfigMap/"+s.ConfigMap.Name].Data
		}
		if s.Secret.Items != nil {
			files = map[string]string{s.Secret.Items[0].Path: files[s.Secret.Items[0].Key]}
		}
		for name, content := range files {
			rig.WriteFile(t, dir, name, content)
		}
	}
	checkOffline(t, filepath.Join(dir, "thumper.yml"))
	// --help parses the flags, and starts nothing.
	run(t, thumper(t, append(r.deployment(t).Template.Spec.Containers[0].Args, "--help")...))
}

func (r release) has(t *testing.T, want ...string) {
	t.Helper()
	var kinds []string
	for _, o := range r {
		kinds = append(kinds, o.Kind)
	}
	slices.Sort(kinds)
	if diff := cmp.Diff(want, slices.Compact(kinds)); diff != "" {
		t.Error(diff)
	}
}

func TestChartOnDefaultsIsOnePodWithAVolume(t *testing.T) {
	t.Parallel()
	r := render(t)
	r.has(t, "ConfigMap", "Deployment", "PersistentVolumeClaim", "Service")
	r.checkConfig(t)
	d := r.deployment(t)
	c := d.Template.Spec.Containers[0]
	if d.Strategy.Type != "Recreate" || c.Liveness.HTTP.Path != "/-/healthy" || c.Readiness.HTTP.Path != "/-/ready" {
		t.Errorf("%+v", d)
	}
}

func TestChartWithEverythingOn(t *testing.T) {
	t.Parallel()
	r := render(t, everything)
	r.has(t, "ConfigMap", "Deployment", "PodDisruptionBudget", "PrometheusRule", "Service", "ServiceMonitor")
	r.checkConfig(t)
	contains(t, r["ConfigMap/ops-thumper"].Data["thumper.yml"], "max_wait: off", "postgres_url_file")
	if c := r.deployment(t).Template.Spec.Containers[0]; c.Liveness.TCP.Port == "" || c.Readiness.TCP.Port == "" {
		t.Errorf("behind a web config, HTTP probes would be refused: %+v", c)
	}

	rules := r["PrometheusRule/ops-thumper"].Spec
	dir := t.TempDir()
	rig.WriteFile(t, dir, "rules.yml", string(rig.Must(yaml.Marshal(&rules))(t)))
	run(t, tool(t, "promtool", "test", "rules", rig.WriteFile(t, dir, "test.yml", read(t, "prometheus/rules_test.yml"))))

	var monitor struct {
		JobLabel string `yaml:"jobLabel"`
	}
	spec := r["ServiceMonitor/ops-thumper"].Spec
	rig.Check(t, spec.Decode(&monitor))
	if job := r["Service/ops-thumper"].Metadata.Labels[monitor.JobLabel]; job != "thumper" {
		t.Errorf("the rules would not select the job %q", job)
	}

	for _, path := range rig.Must(filepath.Glob("../dashboards/json/*.json"))(t) {
		name := filepath.Base(path)
		got := r["ConfigMap/ops-"+strings.TrimSuffix(name, ".json")].Data[name]
		if strings.TrimSpace(got) != strings.TrimSpace(read(t, path)) {
			t.Errorf("%s is missing from the release, or differs", name)
		}
	}
}

func TestChartRejectsValuesThatWouldFailLater(t *testing.T) {
	t.Parallel()
	for set, cause := range map[string]string{
		"replicas=2":         "needs postgres.existingSecret",
		"config.interval=5s": "config must be text",
		"postgres.existingSecret=database,config=ledger: x": "take yours out",
	} {
		out, err := tool(t, "helm", "template", chart, "--set", set).CombinedOutput()
		if err == nil {
			t.Errorf("%s is accepted", set)
		}
		contains(t, string(out), cause)
	}
}
