package rules

import (
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

const (
	// Free disk space is low up to lowDiskFactor times its limit.
	lowDiskFactor = 1.5
	// diskForecastSpan is longer than forecastSpan, because it takes longer to enlarge a disk.
	diskForecastSpan = time.Hour
)

// headroom reports that a node's memory, disk or descriptors are near their limit, or will reach it soon.
func headroom(n *window.Node) verdict {
	if !n.Window.Sweep.Up || !n.Running.Is(true) {
		return unknown
	}
	return memoryHeadroom(n).and(diskHeadroom(n)).and(descriptorHeadroom(n))
}

func memoryHeadroom(n *window.Node) verdict {
	used, limit := n.MemoryUsed.Value, n.MemoryLimit.Value
	if !n.MemoryUsed.Known || limit <= 0 {
		return unknown
	}
	when := forecastUsage(n.MemoryTrend, limit, forecastSpan)
	if n.Alarm(model.MemoryAlarm).Value || when == "" && !nearLimit(used, limit) {
		return healthy
	}
	f := n.Finding(model.Headroom)
	f.Part, f.Value, f.Limit, f.Unit = "memory", float64(used), model.Some(float64(limit)), model.Bytes
	f.Summary = size(used) + " of memory used; at " + size(limit) + " the node blocks every publisher" + when
	f.Fix = "See what uses the memory, and drain the deepest queues." + deepestQueue(n.Window)
	f.Command = "rabbitmq-diagnostics memory_breakdown -n " + display.ShellQuote(n.Name)
	return breach(f)
}

func diskHeadroom(n *window.Node) verdict {
	free, limit := n.DiskFree.Value, n.DiskLimit.Value
	if !n.DiskFree.Known || !n.DiskLimit.Known {
		return unknown
	}
	when := forecastUsage(n.DiskTrend, limit, diskForecastSpan)
	if n.Alarm(model.DiskAlarm).Value || when == "" && float64(free) > lowDiskFactor*float64(limit) {
		return healthy
	}
	f := n.Finding(model.Headroom)
	f.Part = "disk"
	f.Summary = size(free) + " of disk free; at " + size(limit) + " the node blocks every publisher" + when
	f.Fix = "Free some space or grow the volume." + deepestQueue(n.Window)
	return breach(f)
}

func descriptorHeadroom(n *window.Node) verdict {
	used, limit := n.DescriptorsUsed.Value, n.DescriptorsLimit.Value
	if !nearLimit(used, limit) {
		return healthyIf(n.DescriptorsUsed.Known && n.DescriptorsLimit.Known)
	}
	f := n.Finding(model.Headroom)
	f.Part, f.Value, f.Limit, f.Unit = "descriptors", float64(used), model.Some(float64(limit)), "descriptor"
	f.Summary = number(used) + " of " + number(limit) + " file descriptors used; at the limit the node refuses connections"
	f.Fix = "Look for a client that leaks connections, or raise the node's open file limit."
	f.Command = "rabbitmqctl list_connections peer_host user"
	return breach(f)
}

// forecastUsage says when the resource will reach the limit. It returns "" if that is not
// within span, or if the resource has not moved towards the limit in every minute of the trend.
func forecastUsage(trend window.Series[int64], limit int64, span time.Duration) string {
	if len(trend) <= window.TrendMinutes {
		return ""
	}
	left := float64(limit - trend.Last().Value)
	for i, reading := range trend[1:] {
		if float64(reading.Value-trend[i].Value)*left <= 0 {
			return ""
		}
	}
	minutes := left * window.TrendMinutes / float64(trend.Last().Value-trend[0].Value)
	if minutes > span.Minutes() {
		return ""
	}
	return ", which at this rate is in about " + display.Duration(time.Duration(max(minutes, 1))*time.Minute)
}
