package main

import (
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/table"

	"github.com/thumper/thumper/display"
)

// column is one query of a table. One with no title gives only its labels.
type column struct{ title, unit, query string }

// organize is the options of Grafana's transformation of that name.
type organize struct {
	Exclude map[string]bool   `json:"excludeByName"`
	Index   map[string]int    `json:"indexByName"`
	Rename  map[string]string `json:"renameByName"`
}

type dataLink struct {
	Title string `json:"title"`
	URL   string `json:"url"`
}

// rows is a table with the labels, in that order, and then the columns.
func rows(title, about, labels string, columns ...column) *table.PanelBuilder {
	p := table.NewPanelBuilder().Title(title).Description(about).Height(9).NoValue("-").Filterable(true).Thresholds(colours(plain, plain)).
		Footer(common.NewTableFooterOptionsBuilder().Reducer([]string{"sum"}))
	layout := organize{map[string]bool{"Time": true}, map[string]int{}, map[string]string{}}
	for i, label := range strings.Split(labels, ", ") {
		layout.Index[label] = i
		if url := rowLink(label); url != "" {
			p.OverrideByName(label, []dashboard.DynamicConfigValue{{Id: "links", Value: []dataLink{{"Open this " + label, url}}}})
		}
	}
	for i, c := range columns {
		p.WithTarget(target(i, c.query).Instant().Format(prometheus.PromQueryFormatTable))
		field := "Value"
		if len(columns) > 1 {
			field += " #" + refID(i)
		}
		if c.title == "" {
			layout.Exclude[field] = true
			continue
		}
		layout.Index[field], layout.Rename[field] = len(layout.Index), c.title
		p.OverrideByName(c.title, []dashboard.DynamicConfigValue{{Id: "unit", Value: c.unit}})
	}
	return p.WithTransformation(dashboard.DataTransformerConfig{Id: "merge", Options: struct{}{}}).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: layout})
}

func rowLink(label string) string {
	const row = "__data.fields"
	switch label {
	case "queue":
		return link(display.QueueDashboard, row, "cluster", "vhost", "queue")
	case "owner":
		return link(display.OwnerDashboard, row, "owner")
	case "node":
		return link(display.NodesDashboard, row, "cluster", "node")
	}
	return ""
}

func findingsTable(matchers string) *table.PanelBuilder {
	// The weights keep the worst findings where there are too many to list.
	ranked := "3 * " + firing(`severity="critical", `+matchers) + " or 2 * " + firing(matchers) +
		" or max by (" + findingKey + `) (thumper_finding{audit="false", ` + matchers + "})"
	withState := "label_replace(topk(<many>, " + ranked + `), "state", "pending", "", "")`
	query := "sort_desc(label_replace(" + withState + ` > 1, "state", "firing", "", "") or ` + withState + " == 1)"
	return rows("Findings", "Breaches now: firing, or pending until they have lasted for the contract's `for`. At most 200, worst first. "+
		"An empty table is good news only while no cluster is unseen.",
		"severity, state, rule, queue, node, app, owner, cluster, vhost", column{query: query})
}

func auditTable(matchers string) *table.PanelBuilder {
	return rows("Audit findings", "Where the broker or a client is not set up as the contract promises. These page nobody. At most 200.",
		"rule, queue, app, owner, cluster, vhost",
		column{query: `topk(<many>, max by (rule, queue, app, owner, cluster, vhost) (thumper_finding{audit="true", ` + matchers + "}))"})
}

func queuesTable(q queues) *table.PanelBuilder {
	const labels = "queue, owner, tier, role, type, cluster, vhost"
	// A queue with no count ranks last, and is still listed.
	deepest := "topk(<many>, " + q.now("thumper_queue_messages_ready") + " or -" + byQueue(q.info()) + ")"
	of := func(metric string) string { return among(byQueue(q.series(metric)), deepest) }
	return rows("Queues", "The 200 queues with the most ready messages. A dash is a value that is unknown, or a limit that is not set.", labels,
		column{query: among("max by ("+labels+") ("+q.info()+")", deepest)},
		column{"ready", count, of("thumper_queue_messages_ready")},
		column{"unacked", count, of("thumper_queue_messages_unacknowledged")},
		column{"consumers", count, of("thumper_queue_consumers")},
		column{"wait", seconds, of("thumper_queue_wait_seconds")},
		column{"max_wait", seconds, of("thumper_queue_max_wait_seconds")},
	).SortBy(descending("ready"))
}

func descending(title string) []cog.Builder[common.TableSortByFieldState] {
	return []cog.Builder[common.TableSortByFieldState]{common.NewTableSortByFieldStateBuilder().DisplayName(title).Desc(true)}
}
