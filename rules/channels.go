package rules

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// nameChannels links the finding to the connection that has held messages for longest, and names all connections.
func nameChannels(w *window.Window, f *model.Finding, channels []*window.Channel) string {
	names := channelNames(channels)
	f.Connection = model.ConnectionOrNone(names[0])
	return display.Channels(w.Clients, names, shortList)
}

// channelNames has those first that have held messages for longest, and then those that hold any.
func channelNames(channels []*window.Channel) []string {
	sorted := slices.SortedFunc(slices.Values(channels), func(a, b *window.Channel) int {
		return cmp.Or(cmp.Compare(b.Holding, a.Holding), cmp.Compare(min(b.Unacked, 1), min(a.Unacked, 1)),
			strings.Compare(a.Name, b.Name))
	})
	names := make([]string, len(sorted))
	for i, c := range sorted {
		names[i] = c.Name
	}
	return names
}

// processNumber is the part of a process ID such as <0.619.0> that rabbitmqctl writes in the same way.
var processNumber = regexp.MustCompile(`\.\d+\.\d+>`)

// listChannels returns a command that shows the client's address of each channel, and what the channel holds now.
func listChannels(channels []*window.Channel) string {
	const (
		unacked = "messages_unacknowledged"
		columns = "name user vhost consumer_count " + unacked
		filter  = " | grep -F -e " + unacked // it keeps the heading
	)
	if len(channels) == 0 || len(channels) > longList {
		return "rabbitmqctl list_channels " + columns
	}
	var patterns string
	byProcess := false
	for _, name := range channelNames(channels) {
		if process := processNumber.FindString(name); process != "" { // the Prometheus plugin gives no other name
			name, byProcess = process, true
		}
		patterns += " -e " + display.ShellQuote(name)
	}
	if byProcess {
		return "rabbitmqctl list_channels pid " + columns + filter + patterns + " | cut -f2-"
	}
	return "rabbitmqctl list_channels " + columns + filter + patterns
}
