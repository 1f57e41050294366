package plugin

import (
	"time"

	"github.com/thumper/thumper/collector/internal/problem"
)

// NoCaching is the advice for replies that are old.
const NoCaching = "Turn off caching in any proxy in front of the plugin, or list the nodes' addresses in metrics_urls"

// MarkOld says that the latest replies were old. After Forget, the same ones are refused.
func (c *Client) MarkOld() {
	for name, n := range c.sums.nodes {
		c.oldUptime[name] = n.node().count(uptime).Value
	}
}

// checkFresh refuses a node's pending reply if it is older than the one before, or is known to be old.
// A lower uptime is a restart only if the node can have started since it was last read.
func (c *Client) checkFresh(name string, n *nodeRows) error {
	before, now := n.node().count(uptime), pendingUptime(n.table)
	old, wasOld := c.oldUptime[name]
	stillOld := !before.Known && wasOld && now.Value <= old
	wentBack := now.Value < before.Value && now.Value > time.Since(n.readAt).Milliseconds()
	if !now.Known || !stillOld && !wentBack {
		delete(c.oldUptime, name)
		return nil
	}
	// If the node has restarted after all, its next reply has a higher uptime than this one.
	c.oldUptime[name] = now.Value
	return problem.New(NoCaching, "the reply for node %s is old: its uptime has not advanced", problem.Quote(name))
}
