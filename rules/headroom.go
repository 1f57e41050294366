package rules

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// headroom reports a node's memory, disk or descriptors near their limit, or heading for it.
func headroom(n *node) verdict {
	if !n.w.up(sweepID) || !n.Running.Is(true) {
		return unknown
	}
	return memoryHeadroom(n).and(diskHeadroom(n)).and(descriptorHeadroom(n))
}

func memoryHeadroom(n *node) verdict {
	used, limit := n.MemoryUsed, n.MemoryLimit
	if !used.Known || limit.Value <= 0 {
		return unknown
	}
	eta, soon := n.memory.reaches(limit.Value, horizon)
	if n.alarmed(model.MemoryAlarm).Value || !soon && float64(used.Value) < nearlyFull*float64(limit.Value) {
		return ok
	}
	f := n.headroomFinding("memory", used.Value, limit.Value, model.Bytes)
	f.Summary = fmt.Sprintf("%s of memory used; at %s the node blocks every publisher%s", display.Value(f.Unit, f.Value), display.Value(f.Unit, f.Limit.Value), eta)
	f.Fix = "See what uses the memory, and drain the deepest queues." + n.w.deepestQueue()
	f.Command = "rabbitmq-diagnostics memory_breakdown -n " + display.ShellQuote(n.Name)
	return breach(f)
}

func diskHeadroom(n *node) verdict {
	free, limit := n.DiskFree, n.DiskLimit
	if !free.Known || !limit.Known {
		return unknown
	}
	eta, soon := n.disk.reaches(limit.Value, 4*horizon) // a disk takes longer to enlarge
	if n.alarmed(model.DiskAlarm).Value || !soon && 2*free.Value > 3*limit.Value {
		return ok
	}
	f := n.headroomFinding("disk", 0, 0, "")
	f.Summary = fmt.Sprintf("%s of disk free; at %s the node blocks every publisher%s",
		display.Value(model.Bytes, float64(free.Value)), display.Value(model.Bytes, float64(limit.Value)), eta)
	f.Fix = "Free some space or grow the volume." + n.w.deepestQueue()
	return breach(f)
}

func descriptorHeadroom(n *node) verdict {
	used, limit := n.DescriptorsUsed, n.DescriptorsLimit
	if limit.Value <= 0 || float64(used.Value) < nearlyFull*float64(limit.Value) {
		return verdict{unknown: !used.Known || !limit.Known}
	}
	f := n.headroomFinding("descriptors", used.Value, limit.Value, "descriptor")
	f.Summary = fmt.Sprintf("%s of %s file descriptors used; at the limit the node refuses connections", number(used.Value), number(limit.Value))
	f.Fix = "Look for a client that leaks connections, or raise the node's open file limit."
	f.Command = "rabbitmqctl list_connections peer_host user"
	return breach(f)
}

func (n *node) headroomFinding(resource string, value, limit int64, unit model.Unit) model.Finding {
	f := n.finding(model.Headroom)
	f.Part, f.Value, f.Unit = resource, float64(value), unit
	f.Limit = model.Maybe[float64]{Value: float64(limit), Known: unit != ""}
	return f
}

// course is a resource's value at each of the last few minutes.
type course struct {
	values []int64
	last   time.Time
}

const courseMinutes = 10

func (c *course) observe(now time.Time, value model.Count) {
	gap := now.Sub(c.last)
	if !value.Known || gap > 3*time.Minute {
		c.values = nil
	}
	if value.Known && (gap >= time.Minute || len(c.values) == 0) {
		c.values, c.last = append(c.values[max(len(c.values)-courseMinutes, 0):], value.Value), now
	}
}

// reaches says when the resource will reach limit, if it has moved that way
// minute after minute and will get there soon. Memory that saws up and down does not.
func (c *course) reaches(limit int64, soon time.Duration) (phrase string, will bool) {
	if len(c.values) <= courseMinutes {
		return "", false
	}
	left := float64(limit - c.values[courseMinutes])
	for i, value := range c.values[1:] {
		if float64(value-c.values[i])*left <= 0 {
			return "", false
		}
	}
	minutes := left * courseMinutes / float64(c.values[courseMinutes]-c.values[0])
	if minutes > soon.Minutes() {
		return "", false
	}
	return ", which at this rate is in about " + display.Duration(time.Duration(max(minutes, 1))*time.Minute), true
}
