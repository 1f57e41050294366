package wire

import "github.com/thumper/thumper/model"

// Queue is one queue's numbers, limits and state.
type Queue struct {
	Cluster string          `json:"cluster"`
	Vhost   string          `json:"vhost"`
	Name    string          `json:"name"`
	Type    model.QueueType `json:"type"`
	Role    model.Role      `json:"role"`
	Owner   string          `json:"owner"`
	Tier    model.Tier      `json:"tier"`
	// NotifyOff means that its contract has notify: false.
	NotifyOff bool `json:"notify_off,omitempty"`
	// Contract is the file and line of its contract. It is empty if no contract covers the queue.
	Contract string `json:"contract"`
	State    State  `json:"state"`
	// Stale means that the numbers are the last that were seen.
	Stale bool `json:"stale"`
	// Ready may come from a probe that is newer than Unacked, so use Depth instead of their sum.
	Ready       model.Count          `json:"ready"`
	Unacked     model.Count          `json:"unacknowledged"`
	Depth       model.Count          `json:"depth"`
	Consumers   model.Count          `json:"consumers"`
	Lag         model.Count          `json:"lag"`
	Wait        model.Maybe[float64] `json:"wait_seconds"`
	WaitAtLeast bool                 `json:"wait_at_least"`
	Limits      model.Limits         `json:"limits"`
	// Breached, Audit and Unknown hold names of rules.
	Breached []string `json:"breached"`
	Audit    []string `json:"audit"`
	Unknown  []string `json:"unknown"`
}
