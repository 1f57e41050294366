package management

import (
	"context"
	"slices"
)

// Listener is a port on which some node serves a protocol.
type Listener struct {
	Protocol string `json:"protocol"`
	Port     int    `json:"port"`
}

// The protocols of the Prometheus plugin's listeners.
const (
	PluginProtocol    = "http/prometheus"
	PluginTLSProtocol = "https/prometheus"
)

var defaultPluginListeners = []Listener{{PluginProtocol, 15692}, {PluginTLSProtocol, 15691}}

// listenerCheck is the answer to a health check for a listener that does not exist.
type listenerCheck struct {
	Protocols []string `json:"protocols"`
	Ports     []int    `json:"ports"`
}

// PluginListeners returns the listeners of the Prometheus plugin, and whether it is enabled. With statistics
// off, the broker names its protocols and its ports only separately, so only the default ports are found.
func (c *Client) PluginListeners(ctx context.Context, overview Overview) (found []Listener, enabled bool, _ error) {
	if !overview.StatsOff {
		for _, l := range overview.listeners {
			if l.Protocol == PluginProtocol || l.Protocol == PluginTLSProtocol {
				found = append(found, l)
			}
		}
		return found, len(found) > 0, nil
	}
	var active listenerCheck
	for _, path := range []string{"protocol-listener/none", "port-listener/0"} {
		req := request{path: "health/checks/" + path, healthCheck: true, timeout: optionalWait}
		reply, err := get(ctx, c, req, decodeObject[listenerCheck])
		if err != nil {
			return nil, false, err
		}
		active.Protocols, active.Ports = append(active.Protocols, reply.Protocols...), append(active.Ports, reply.Ports...)
	}
	for _, l := range defaultPluginListeners {
		listens := slices.Contains(active.Protocols, l.Protocol)
		if listens && slices.Contains(active.Ports, l.Port) {
			found = append(found, l)
		}
		enabled = enabled || listens
	}
	return found, enabled, nil
}
