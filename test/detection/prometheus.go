package detection

import (
	"embed"
	"path/filepath"
	"strings"
	"testing"
	"text/template"
	"time"

	prommodel "github.com/prometheus/common/model"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/cases"
	"github.com/thumper/thumper/test/rig"
)

//go:embed rules
var files embed.FS

var templates = template.Must(template.New("").Delims("[[", "]]").ParseFS(files, "rules/*.yml"))

// settings fill in the templates.
type settings struct {
	Tiers            []tier
	Limits, Silences []limit
	// DLQNames and RetryNames match the names that teams and frameworks usually give to these queues.
	DLQNames, RetryNames string

	Usual, Expert                  string
	Alertmanager, Nodes, RuleFiles string
}

// tier has the limits of a tier, because a range in PromQL cannot come from a series.
type tier struct {
	Name model.Tier
	// Vhosts is a label matcher.
	Vhosts                 string
	MaxWait, For, UsualFor prommodel.Duration
	MaxWaitSeconds         float64
}

// limit is one key of one contract.
type limit struct {
	Vhost, Key string
	Value      float64
}

func settingsFor(list []cases.Case) settings {
	s := settings{DLQNames: "(?i).*(dlq|dead|error|failed|XQ).*", RetryNames: ".*(retry|delay|DQ).*"}
	vhosts := map[model.Tier][]string{}
	for _, c := range list {
		vhosts[c.TierName()] = append(vhosts[c.TierName()], c.Name)
		for key, value := range map[string]int{
			"max_lag": c.MaxLag, "min_consumers": c.MinConsumers, "may_lose": strings.Count(c.Keys, "may_lose"),
		} {
			if value > 0 {
				s.Limits = append(s.Limits, limit{c.Name, key, float64(value)})
			}
		}
		if c.MaxSilence > 0 {
			s.Silences = append(s.Silences, limit{Vhost: c.Name, Value: c.MaxSilence.Seconds()})
		}
	}
	usualFor := map[model.Tier]time.Duration{model.CriticalTier: time.Minute, model.StandardTier: 5 * time.Minute}
	for name, names := range vhosts {
		contract := model.TierContract(name)
		s.Tiers = append(s.Tiers, tier{
			Name: name, Vhosts: `vhost=~"` + strings.Join(names, "|") + `"`, MaxWaitSeconds: contract.MaxWait.Seconds(),
			MaxWait: prommodel.Duration(contract.MaxWait), For: prommodel.Duration(contract.For),
			UsualFor: prommodel.Duration(usualFor[name]),
		})
	}
	return s
}

func (s *settings) fill(t testing.TB, name string) string {
	var text strings.Builder
	rig.Check(t, templates.ExecuteTemplate(&text, name, s))
	return text.String()
}

// startPrometheus starts one Prometheus and one Alertmanager, which serve both rule sets.
func startPrometheus(t testing.TB, nodes []*rig.Broker, list []cases.Case) (p *rig.Prometheus, usual, expert *inbox) {
	usual, expert = newInbox(t, fromAlertmanager), newInbox(t, fromAlertmanager)
	s, dir := settingsFor(list), t.TempDir()
	s.Usual, s.Expert, s.RuleFiles = usual.url, expert.url, filepath.Join(dir, "*.yml")
	s.Alertmanager = strings.TrimPrefix(rig.AlertmanagerWith(t, s.fill(t, "alertmanager.yml")).URL, "http://")
	for _, node := range nodes {
		s.Nodes += `"` + strings.TrimPrefix(node.MetricsURL, "http://") + `", `
	}
	for _, name := range []string{"usual.yml", "expert.yml"} {
		rig.WriteFile(t, dir, name, s.fill(t, name))
	}
	return rig.NewPrometheus(t, s.fill(t, "prometheus.yml")), usual, expert
}
