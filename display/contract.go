package display

import (
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/model"
)

// NotifyOff marks a finding or a queue whose contract sends nothing.
const NotifyOff = "notify: false"

// Percent writes a ratio with three significant digits, so that a small one is not 0%.
func Percent(ratio float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(ratio*100, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64) + "%"
}

// DeadLetterLimit writes max_dead_letters as in a config: 5, 10/h, 20/15m or 1%.
func DeadLetterLimit(limit model.DeadLetterLimit) string {
	switch {
	case limit.Share.Known:
		return Percent(limit.Share.Value)
	case !limit.Count.Known:
		return "off"
	case limit.Per == 0:
		return humanize.Comma(limit.Count.Value)
	}
	period := Duration(limit.Per)
	if len(period) == len("1h") {
		period = strings.TrimPrefix(period, "1")
	}
	return humanize.Comma(limit.Count.Value) + "/" + period
}

// RuleSettings writes what a contract sets for the rules of a queue: "wait: critical, for 5m; dead-letters: warning".
func RuleSettings(c *model.Contract) string {
	var rules []string
	for rule := range (model.AllRules &^ model.ClusterRules).All() {
		s := c.Rules[rule]
		if s == nil {
			continue
		}
		var values []string
		if s.Severity != "" {
			values = append(values, string(s.Severity))
		}
		if s.For.Known {
			values = append(values, "for "+Duration(s.For.Value))
		}
		rules = append(rules, rule.String()+": "+strings.Join(values, ", "))
	}
	return strings.Join(rules, "; ")
}
