package config

import (
	"fmt"
	"hash/crc32"
	"slices"
)

// setCovers records what each owner owns. It tells an owner that was renamed from another one at the same address.
func (c *Config) setCovers() {
	covers := map[string][]string{}
	add := func(owner, format string, args ...any) {
		covers[owner] = append(covers[owner], fmt.Sprintf("%08x", crc32.ChecksumIEEE(fmt.Appendf(nil, format, args...))))
	}
	add(c.Routing.DefaultOwner, "default")
	for _, contract := range c.Contracts.List {
		for _, queues := range contract.Queues {
			add(contract.Owner, "%q %q %q", contract.Cluster, contract.Vhost, queues)
		}
	}
	for _, app := range c.Apps {
		add(app.Contract.Owner, "app %q %q", app.Cluster, app.Name)
	}
	for i := range c.Routing.Owners {
		owner := &c.Routing.Owners[i]
		owner.Covers = slices.Sorted(slices.Values(covers[owner.Name]))
	}
}
