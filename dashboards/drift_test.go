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

func TestGeneratedFilesHaveNotDrifted(t *testing.T) {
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
			if !strings.HasPrefix(name, "thumper_client_") && !slices.ContainsFunc(metrics.Families(), func(f metrics.Family) bool { return f.Name == name }) {
				t.Errorf("%s names %s", path, name)
			}
		}
	}
}

func TestAlertsLinkToDashboardsThatHaveTheirVariables(t *testing.T) {
	link := regexp.MustCompile(`/d/([\w-]+)|var-(\w+)=`)
	check := func(url string) {
		parts := link.FindAllStringSubmatch(url, -1)
		i := slices.IndexFunc(boards(), func(b board) bool { return b.uid == parts[0][1] })
		for _, part := range parts[1:] {
			if i < 0 || !slices.ContainsFunc(boards()[i].variables, func(v variable) bool { return v.label == part[2] }) {
				t.Errorf("%s: no such dashboard, or no variable %s in it", url, part[2])
			}
		}
	}
	links := model.Links{Grafana: "https://grafana.example.com"}
	for rule := range model.AllRules.All() {
		check(display.DashboardURL(links, &model.Finding{Rule: rule, Subject: model.Subject{Kind: model.NodeSubject}}))
		check(display.DashboardURL(links, &model.Finding{Rule: rule, Subject: model.Subject{Kind: model.ClusterSubject}}))
		if rule != model.Blind && rule != model.BadConfig {
			check(display.DashboardURL(links, &model.Finding{Rule: rule, Queue: "orders", Subject: model.Subject{Kind: model.QueueSubject}}))
		}
	}
	for _, content := range rig.Must(generate(rig.Root()))(t) {
		for _, url := range regexp.MustCompile(`"/d/[^"]+`).FindAllString(string(content), -1) {
			check(url)
		}
	}
}

func TestPanelsAreDescribedAndFillTheirLines(t *testing.T) {
	for _, b := range boards() {
		for _, line := range b.lines {
			if gridWidth%len(line) != 0 {
				t.Errorf("%s: %d panels do not fill a line", b.uid, len(line))
			}
		}
		for _, p := range rig.Must(b.build())(t).Panels {
			needsUnit := p.Panel.Type == "stat" || p.Panel.Type == "timeseries"
			if *p.Panel.Description == "" || needsUnit && *p.Panel.FieldConfig.Defaults.Unit == "" {
				t.Errorf("%s: %s lacks a description or a unit", b.uid, *p.Panel.Title)
			}
		}
	}
}

func TestTheServerDoesNotLinkTheSDK(t *testing.T) {
	packages := string(rig.Must(exec.Command("go", "list", "-deps", "../cmd/thumper").Output())(t))
	if !strings.Contains(packages, "internal/service") || strings.Contains(packages, "grafana") {
		t.Errorf("thumper links:\n%s", packages)
	}
}
