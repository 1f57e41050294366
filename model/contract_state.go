package model

import "cmp"

// ContractID identifies a contract within a cluster. It stays the same when the contract's limits or its line change.
type ContractID struct {
	Owner string `json:"owner"`
	// Name is what it covers, as in "orders.*", "orders.* in vhost shop" or "app checkout".
	Name string `json:"name"`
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
