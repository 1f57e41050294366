package model

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"strings"
)

// ContractID identifies a contract within a cluster. It stays the same when the contract's limits or its line change.
type ContractID struct {
	Owner string `json:"owner"`
	// Name is what it covers, as in "orders.*", "orders.* in vhost shop" or "app checkout".
	Name string `json:"name"`
}

// ID identifies a contract for queues.
func (c *Contract) ID() ContractID {
	name := cmp.Or(c.Queues.shortList(), "*")
	if len(c.Vhost) > 0 {
		name += " in vhost " + c.Vhost.shortList()
	}
	return ContractID{Owner: c.Owner, Name: name}
}

// ContractID identifies the app's own contract.
func (a *App) ContractID() ContractID {
	return ContractID{Owner: a.Contract.Owner, Name: "app " + a.Name}
}

// shortList joins the globs. A long list is cut, and ends with a checksum, so that it differs from other lists.
func (gs Globs) shortList() string {
	const maxLength = 80
	names, shown, length := make([]string, len(gs)), 0, 0
	for i, g := range gs {
		names[i] = string(g)
		if length += len(g); i == 0 || length+i*len(", ") <= maxLength {
			shown++
		}
	}
	all := strings.Join(names, ", ")
	if shown == len(names) {
		return all
	}
	checksum := crc32.ChecksumIEEE([]byte(all))
	return fmt.Sprintf("%s and %d more (%08x)", strings.Join(names[:shown], ", "), len(names)-shown, checksum)
}

// Compare orders contracts by owner and name.
func (c ContractID) Compare(other ContractID) int {
	return cmp.Or(cmp.Compare(c.Owner, other.Owner), cmp.Compare(c.Name, other.Name))
}

// ContractState counts a contract's subjects by their state. At least one count is above 0.
type ContractState struct {
	ContractID
	Kept, Broken, Unjudged int
}

// BreaksContract reports whether the finding makes its subject count as broken.
func (f *TrackedFinding) BreaksContract() bool {
	return f.State == Firing && !f.Audit && !f.Clearing && !f.Unknown && f.Rule != Blind && f.Rule != Restarted
}
