package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/statetimeline"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

const (
	green  = "green"
	yellow = "yellow"
	red    = "red"
	// unknown is the colour of no data, and of nothing else.
	unknown = "orange"
	plain   = "text"
)

// Grafana's names for units.
const (
	count     = "short"
	seconds   = "s"
	bytes     = "bytes"
	ratio     = "percentunit"
	perSecond = "cps"
)

// points bounds a chart's steps, and with them what one query loads from 10,000 queues.
const points = 400

func refID(i int) string { return string(rune('A' + i)) }

func target(i int, query string) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().RefId(refID(i)).Expr(expand(query)).EditorMode(prometheus.QueryEditorModeCode)
}

// colours gives one colour to zero and another to one or more. No data takes the base step's.
func colours(zero, more string) *dashboard.ThresholdsConfigBuilder {
	return dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).
		Steps([]dashboard.Threshold{{Color: unknown}, {Value: new(0.0), Color: zero}, {Value: new(1.0), Color: more}})
}

func words(zero, one string) []dashboard.ValueMapping {
	return []dashboard.ValueMapping{{ValueMap: &dashboard.ValueMap{
		Type:    dashboard.MappingTypeValueToText,
		Options: map[string]dashboard.ValueMappingResult{"0": {Text: &zero}, "1": {Text: &one}},
	}}}
}

// figure is one number. Its query is an instant one: a range would go on showing the last value that it had.
func figure(title, about, unit, query string) *stat.PanelBuilder {
	return stat.NewPanelBuilder().Title(title).Description(about).Height(4).Unit(unit).NoValue("Unknown").
		WithTarget(target(0, query).Instant()).Thresholds(colours(plain, plain)).
		Orientation(common.VizOrientationAuto).GraphMode(common.BigValueGraphModeNone).ColorMode(common.BigValueColorModeValue).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"last"}))
}

// trouble is a figure that is good at zero.
func trouble(title, about, colour, query string) *stat.PanelBuilder {
	return figure(title, about, count, query).Thresholds(colours(green, colour)).ColorMode(common.BigValueColorModeBackground)
}

// check is a figure that is good at one.
func check(title, about, bad, good, query string) *stat.PanelBuilder {
	return trouble(title, about, red, query).Thresholds(colours(red, green)).Mappings(words(bad, good))
}

// line is one query of a chart. A limit is drawn dashed and red.
type line struct {
	legend, query string
	limit         bool
}

func values(legend, query string) line { return line{legend, query, false} }
func limit(legend, query string) line  { return line{legend, query, true} }

func chart(title, about, unit string, lines ...line) *timeseries.PanelBuilder {
	p := timeseries.NewPanelBuilder().Title(title).Description(about).Height(8).Unit(unit).Min(0).MaxDataPoints(points).
		FillOpacity(8).ShowPoints(common.VisibilityModeNever).SpanNulls(common.BoolOrFloat64{Bool: new(false)}).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
	for i, l := range lines {
		p.WithTarget(target(i, l.query).Range().LegendFormat(l.legend))
		if l.limit {
			p.OverrideByQuery(refID(i), []dashboard.DynamicConfigValue{
				{Id: "color", Value: dashboard.FieldColor{Mode: dashboard.FieldColorModeIdFixed, FixedColor: new(red)}},
				{Id: "custom.lineStyle", Value: common.LineStyle{Fill: new(common.LineStyleFillDash), Dash: []float64{10, 10}}},
				{Id: "custom.fillOpacity", Value: 0},
			})
		}
	}
	return p
}

const queueLegend = "{{queue}} ({{cluster}} {{vhost}})"

// queueChart is a chart whose series are queues, and link to the dashboard with that UID.
func queueChart(uid, title, about, unit string, lines ...line) *timeseries.PanelBuilder {
	return chart(title, about+" The 20 highest in the time range.", unit, lines...).
		DataLinks([]cog.Builder[dashboard.DashboardLink]{
			dashboard.NewDashboardLinkBuilder("Open this queue").Url(link(uid, "__field.labels", "cluster", "vhost", "queue")),
		})
}

// timeline shows states that are good at one.
func timeline(title, about, bad, good string, l line) *statetimeline.PanelBuilder {
	return statetimeline.NewPanelBuilder().Title(title).Description(about + " A gap is no data.").Height(8).MaxDataPoints(points).
		WithTarget(target(0, l.query).Range().LegendFormat(l.legend)).
		Thresholds(colours(red, green)).Mappings(words(bad, good)).
		ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdThresholds)).
		MergeValues(true).NeverSpanNulls().ShowValue(common.VisibilityModeNever).PerPage(12).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeSingle).Sort(common.SortOrderNone)).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(false))
}

// link opens a dashboard on the labels of a series or of a table's row.
func link(uid, from string, labels ...string) string {
	url := "/d/" + uid + "?${__url_time_range}&${datasource:queryparam}"
	for _, label := range labels {
		url += fmt.Sprintf("&var-%s=${%s.%[1]s:percentencode}", label, from)
	}
	return url
}
