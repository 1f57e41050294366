package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/metrics"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func TestGeneratedFilesAreUpToDate(t *testing.T) {
	files := rig.Must(generate(rig.Root()))(t)
	for path, want := range files {
		if got, err := os.ReadFile(filepath.Join(rig.Root(), path)); err != nil || string(got) != string(want) {
			t.Errorf("%s is out of date: run make generate", path)
		}
	}
	for _, dir := range []string{jsonDir, chartDir} {
		for _, entry := range rig.Must(os.ReadDir(filepath.Join(rig.Root(), dir)))(t) {
			if files[dir+"/"+entry.Name()] == nil {
				t.Errorf("nothing generates %s/%s: remove it", dir, entry.Name())
			}
		}
	}
}

// A misspelt name after "unless" or "or" would still return data.
func TestEveryMetricThatIsNamedIsExported(t *testing.T) {
	for path, content := range rig.Must(generate(rig.Root()))(t) {
		for _, match := range regexp.MustCompile(`[^:\w](thumper_\w+)`).FindAllStringSubmatch(string(content), -1) {
			name := match[1]
			exported := slices.ContainsFunc(metrics.Families(), func(f metrics.Family) bool { return f.Name == name })
			if !exported && !strings.HasPrefix(name, "thumper_client_") {
				t.Errorf("%s names %s", path, name)
			}
		}
	}
}

func TestAlertsLinkToDashboardsThatHaveTheirVariables(t *testing.T) {
	link := regexp.MustCompile(`/d/([\w-]+)|var-(\w+)=`)
	check := func(url string) {
		parts := link.FindAllStringSubmatch(url, -1)
		i := slices.IndexFunc(specs(), func(s spec) bool { return s.uid == parts[0][1] })
		for _, part := range parts[1:] {
			if i < 0 || !slices.ContainsFunc(specs()[i].variables, func(v variable) bool { return v.label == part[2] }) {
				t.Errorf("%s: no such dashboard, or no variable %s in it", url, part[2])
			}
		}
	}
	checkFinding := func(rule model.Rule, kind model.SubjectKind, queue string) {
		finding := &model.Finding{Rule: rule, Queue: queue, Subject: model.Subject{Kind: kind}}
		check(display.DashboardURL(model.Links{Grafana: "https://grafana.example.com"}, finding))
	}
	for rule := range model.AllRules.All() {
		checkFinding(rule, model.NodeSubject, "")
		checkFinding(rule, model.ClusterSubject, "")
		if rule != model.Blind && rule != model.BadConfig {
			checkFinding(rule, model.QueueSubject, "orders")
		}
	}
	for _, content := range rig.Must(generate(rig.Root()))(t) {
		for _, url := range regexp.MustCompile(`"/d/[^"]+`).FindAllString(string(content), -1) {
			check(url)
		}
	}
}

func TestPanelsAreDescribedAndFillTheirRows(t *testing.T) {
	for _, s := range specs() {
		for _, row := range s.rows {
			if gridWidth%len(row) != 0 {
				t.Errorf("%s: %d panels do not fill a row", s.uid, len(row))
			}
		}
		for _, p := range rig.Must(s.build())(t).Panels {
			needsUnit := p.Panel.Type == "stat" || p.Panel.Type == "timeseries"
			if *p.Panel.Description == "" || needsUnit && *p.Panel.FieldConfig.Defaults.Unit == "" {
				t.Errorf("%s: %s lacks a description or a unit", s.uid, *p.Panel.Title)
			}
		}
	}
}

func TestTheServerDoesNotLinkTheSDK(t *testing.T) {
	packages := string(rig.Must(exec.Command("go", "list", "-deps", "../cmd/thumper").Output())(t))
	if !strings.Contains(packages, "internal/service") || strings.Contains(packages, "grafana-foundation-sdk") {
		t.Errorf("thumper links:\n%s", packages)
	}
}
