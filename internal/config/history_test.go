package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestAnOwnerTakesEachKeyOfTheReportFromTheTopLevel(t *testing.T) {
	c := load(t, oneCluster+`
report: {schedule: "0 9 * * mon", timezone: Europe/Berlin}
default_owner: a
owners:
  - {name: a}
  - {name: b, report: {schedule: "@daily"}}
  - {name: c, report: {timezone: UTC}}
  - {name: d, report: {schedule: off}}
`)
	var got []string
	for _, owner := range c.Routing.Owners {
		got = append(got, fmt.Sprint(owner.Report.Cron, " ", owner.Report.Zone))
	}
	checkEqual(t, got, []string{"0 9 * * mon Europe/Berlin", "@daily Europe/Berlin", "0 9 * * mon UTC", " UTC"})
	checkEqual(t, c.History, model.HistoryLimits{Retention: 90 * 24 * time.Hour, MaxBytes: 1e9})
	checkEqual(t, load(t, oneCluster).Routing.Owners[0].Report.Cron, "")
}

func TestBadSettingsOfTheHistoryAndTheToolsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		oneCluster + "report: {schedule: weekly}":                                "expected exactly 5 fields",
		oneCluster + "history: {retention: 30m}":                                 "at least 1h",
		oneCluster + "history: {max_size: 500}":                                  "with its unit",
		oneCluster + "history: {max_size: '1,5GB'}":                              "1.5GB",
		oneCluster + "owners: [{name: a, report: {timezone: UTC}}]":              "timezone needs a schedule",
		oneCluster + "owners: [{name: a, operators: [here]}]":                    "a Slack user's ID",
		"clusters: [{urls: 'http://a', amqp: 'amqp://a', tools: {username: u}}]": "needs a username and a password",
		"clusters: [{urls: 'http://a', tools: {username: u, password: p}}]":      "needs the cluster's amqp",
	} {
		if _, problems := tryLoad(t, text); !strings.Contains(problems, want) {
			t.Errorf("%s\ngave %q, want %q", text, problems, want)
		}
	}
}
