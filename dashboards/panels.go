package main

import (
	"fmt"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/statetimeline"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

const (
	green        = "green"
	yellow       = "yellow"
	red          = "red"
	textColour   = "text"
	noDataColour = "orange" // nothing else may be orange
)

// Grafana's names for units.
const (
	count       = "short"
	wholeNumber = "locale"
	seconds     = "s"
	bytes       = "bytes"
	ratio       = "percentunit"
	perSecond   = "cps"
)

// maxDataPoints limits a chart's steps, and so the samples that one query loads for 10,000 queues.
const maxDataPoints = 400

const (
	topNote     = " Shows the " + maxSeries + " highest in the time range."
	queueLegend = "{{queue}} ({{cluster}} {{vhost}})"
)

func refID(i int) string { return string(rune('A' + i)) }

func target(i int, query string) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().RefId(refID(i)).Expr(expand(query)).EditorMode(prometheus.QueryEditorModeCode)
}

// thresholds sets one colour for zero, and another for one or more. No data has the colour of the base step.
func thresholds(zero, more string) *dashboard.ThresholdsConfigBuilder {
	steps := []dashboard.Threshold{{Color: noDataColour}, {Value: new(0.0), Color: zero}, {Value: new(1.0), Color: more}}
	return dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(steps)
}

func valueNames(zero, one string) []dashboard.ValueMapping {
	names := map[string]dashboard.ValueMappingResult{"0": {Text: &zero}, "1": {Text: &one}}
	valueMap := dashboard.ValueMap{Type: dashboard.MappingTypeValueToText, Options: names}
	return []dashboard.ValueMapping{{ValueMap: &valueMap}}
}

// number shows one value. It uses an instant query, because a range query would keep showing an old value.
func number(title, description, unit, query string) *stat.PanelBuilder {
	return stat.NewPanelBuilder().Title(title).Description(description).Height(4).Unit(unit).NoValue("Unknown").
		WithTarget(target(0, query).Instant()).Thresholds(thresholds(textColour, textColour)).
		Orientation(common.VizOrientationAuto).GraphMode(common.BigValueGraphModeNone).
		ColorMode(common.BigValueColorModeValue).ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"last"}))
}

// problemCount is a number that is green at zero.
func problemCount(title, description, colour, query string) *stat.PanelBuilder {
	return number(title, description, count, query).
		Thresholds(thresholds(green, colour)).ColorMode(common.BigValueColorModeBackground)
}

// status shows the text bad in red for 0, and the text good in green for 1.
func status(title, description, bad, good, query string) *stat.PanelBuilder {
	return problemCount(title, description, red, query).Thresholds(thresholds(red, green)).Mappings(valueNames(bad, good))
}

// series is one query of a chart. A limit is drawn as a dashed red line.
type series struct {
	legend, query string
	isLimit       bool
}

func values(legend, query string) series { return series{legend, query, false} }
func limit(legend, query string) series  { return series{legend, query, true} }

// byLabels is a series whose legend shows the values of the labels.
func byLabels(labels, query string) series {
	return values("{{"+strings.ReplaceAll(labels, ", ", "}} {{")+"}}", query)
}

func chart(title, description, unit string, all ...series) *timeseries.PanelBuilder {
	legend := common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList)
	p := timeseries.NewPanelBuilder().Title(title).Description(description).Height(8).Unit(unit).Min(0).
		MaxDataPoints(maxDataPoints).FillOpacity(8).ShowPoints(common.VisibilityModeNever).
		SpanNulls(common.BoolOrFloat64{Bool: new(false)}).Legend(legend.Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
	for i, s := range all {
		p.WithTarget(target(i, s.query).Range().LegendFormat(s.legend))
		if s.isLimit {
			p.OverrideByQuery(refID(i), []dashboard.DynamicConfigValue{
				{Id: "color", Value: dashboard.FieldColor{Mode: dashboard.FieldColorModeIdFixed, FixedColor: new(red)}},
				{Id: "custom.lineStyle", Value: common.LineStyle{Fill: new(common.LineStyleFillDash), Dash: []float64{10, 10}}},
				{Id: "custom.fillOpacity", Value: 0},
			})
		}
	}
	return p
}

// queueChart is a chart whose series are queues. Each links to the dashboard with that UID.
func queueChart(uid, title, description, unit string, all ...series) *timeseries.PanelBuilder {
	url := link(uid, "__field.labels", "cluster", "vhost", "queue")
	return chart(title, description+topNote, unit, all...).
		DataLinks([]cog.Builder[dashboard.DashboardLink]{dashboard.NewDashboardLinkBuilder("Open this queue").Url(url)})
}

// timeline shows a status over time.
func timeline(title, description, bad, good string, s series) *statetimeline.PanelBuilder {
	return statetimeline.NewPanelBuilder().Title(title).Description(description + " A gap means no data.").Height(8).
		MaxDataPoints(maxDataPoints).WithTarget(target(0, s.query).Range().LegendFormat(s.legend)).
		Thresholds(thresholds(red, green)).Mappings(valueNames(bad, good)).
		ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdThresholds)).
		MergeValues(true).NeverSpanNulls().ShowValue(common.VisibilityModeNever).PerPage(12).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeSingle).Sort(common.SortOrderNone)).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(false))
}

// link is the URL of a dashboard, with variables set from the labels of a series or of a table row.
func link(uid, from string, labels ...string) string {
	url := "/d/" + uid + "?${__url_time_range}&${datasource:queryparam}"
	for _, label := range labels {
		url += fmt.Sprintf("&var-%s=${%s.%[1]s:percentencode}", label, from)
	}
	return url
}
