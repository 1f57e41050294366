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

const maxRowsNote = " Shows at most " + maxRows + " rows."

// column is one query of a table. A column with no title adds only its labels.
type column struct{ title, unit, query string }

// organize is the options of Grafana's transformation of that name.
type organize struct {
	Exclude map[string]bool   `json:"excludeByName"`
	Index   map[string]int    `json:"indexByName"`
	Rename  map[string]string `json:"renameByName"`
}

// tablePanel shows the labels in the given order, and then the columns.
func tablePanel(title, description, labels string, columns ...column) *table.PanelBuilder {
	p := table.NewPanelBuilder().Title(title).Description(description).Height(9).NoValue("-").Filterable(true).
		Thresholds(thresholds(textColour, textColour)).Footer(common.NewTableFooterOptionsBuilder().Reducer([]string{"sum"}))
	layout := organize{map[string]bool{"Time": true}, map[string]int{}, map[string]string{}}
	for i, label := range strings.Split(labels, ", ") {
		layout.Index[label] = i
		if url := rowLink(label); url != "" {
			links := []map[string]string{{"title": "Open this " + label, "url": url}}
			p.OverrideByName(label, []dashboard.DynamicConfigValue{{Id: "links", Value: links}})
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
	// The weights keep the worst findings if there are too many to list.
	ranked := "3 * " + firing(`severity="critical", `+matchers) + " or 2 * " + firing(matchers) +
		" or " + maxBy(findingKey, `thumper_finding{audit="false", `+matchers+"}")
	withState := "label_replace(" + topRows(ranked) + `, "state", "pending", "", "")`
	query := "sort_desc(label_replace(" + withState + ` > 1, "state", "firing", "", "") or ` + withState + " == 1)"
	const description = "Current findings, worst first. A finding is pending until its contract's `for` has passed." +
		maxRowsNote + " An empty table means no problems only if every cluster is visible."
	const labels = "severity, state, rule, queue, node, app, owner, cluster, vhost"
	return tablePanel("Findings", description, labels, column{query: query})
}

func auditTable(matchers string) *table.PanelBuilder {
	const labels = "rule, queue, app, owner, cluster, vhost"
	const description = "The broker or a client is not set up as the contract requires. These findings page nobody."
	query := topRows(maxBy(labels, `thumper_finding{audit="true", `+matchers+"}"))
	return tablePanel("Audit findings", description+maxRowsNote, labels, column{query: query})
}

func queuesTable(q queues) *table.PanelBuilder {
	const labels = "queue, owner, tier, role, type, cluster, vhost"
	const description = "The queues with the most ready messages. A dash is an unknown value or a limit that is not set."
	// A queue with no count is still listed, but last.
	deepest := topRows(q.metric("thumper_queue_messages_ready") + " or -" + byQueue(q.info()))
	return tablePanel("Queues", description+maxRowsNote, labels,
		column{query: onlyQueuesIn(maxBy(labels, q.info()), deepest)},
		column{"ready", count, q.metricOf("thumper_queue_messages_ready", deepest)},
		column{"unacked", count, q.metricOf("thumper_queue_messages_unacknowledged", deepest)},
		column{"consumers", count, q.metricOf("thumper_queue_consumers", deepest)},
		column{"wait", seconds, q.metricOf("thumper_queue_wait_seconds", deepest)},
		column{"max_wait", seconds, q.metricOf("thumper_queue_max_wait_seconds", deepest)},
	).SortBy(descending("ready"))
}

func descending(title string) []cog.Builder[common.TableSortByFieldState] {
	field := common.NewTableSortByFieldStateBuilder().DisplayName(title).Desc(true)
	return []cog.Builder[common.TableSortByFieldState]{field}
}
