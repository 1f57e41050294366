package topology

import (
	"strconv"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// maxDrawnHops is how many hops a drawing shows. After that, it shows only broken hops, up to twice this total.
const maxDrawnHops = 40

// Draw writes a route as an indented tree, one hop per line. Names are made safe for a terminal.
//
//	→ exchange dlx (direct), key "orders"
//	  → queue orders.dlq, key "orders"
func Draw(route model.Route) []string {
	if len(route.Hops) == 0 {
		if route.Reach == model.ReachUnset {
			return []string{"no dead-letter exchange"}
		}
		return []string{"unknown"}
	}
	var lines []string
	for _, hop := range route.Hops {
		if len(lines) < maxDrawnHops || hop.Broken != "" && len(lines) < 2*maxDrawnHops {
			lines = append(lines, display.Printable(drawHop(hop)))
		}
	}
	if left := len(route.Hops) - len(lines); left > 0 {
		lines = append(lines, "  and "+display.Plural(int64(left), "more hop"))
	}
	return lines
}

func drawHop(hop model.Hop) string {
	line := strings.Repeat("  ", hop.Depth) + "→ " + HopName(hop)
	if hop.Type != "" && hop.Name != "" {
		line += " (" + hop.Type + ")"
	}
	switch {
	case hop.Via == viaAlternate && !hop.IsQueue:
		line += ", as the " + viaAlternate
	case hop.Via != "":
		line += ", key " + strconv.Quote(hop.Via)
	}
	switch {
	case hop.Broken != "":
		line += " ✗ " + hop.Broken
	case hop.UnknownReason != "":
		line += " ? " + hop.UnknownReason
	}
	return line
}

// HopName names a hop for a sentence: "exchange dlx", "queue orders.dlq" or "the default exchange".
func HopName(hop model.Hop) string {
	switch {
	case hop.IsQueue:
		return "queue " + hop.Name
	case hop.Name == "":
		return "the default exchange"
	}
	return "exchange " + hop.Name
}
