package metrics

import "github.com/thumper/thumper/model"

var contractFamily = Family{
	"thumper_contract_queues",
	"A contract's queues, or its app, by state: kept, broken or unjudged. Retry queues and DLQs count with their source.",
	[]string{"cluster", "owner", "contract", "state"},
}

func (c *cluster) contractBlock(r *model.Report) block {
	cached := &c.contracts
	if !r.Up {
		cached = &c.unjudgedContracts
	}
	return cached.load(r.Contracts, func(block) block { return renderContracts(r) })
}

func renderContracts(r *model.Report) block {
	var b blockBuilder
	var labels []byte
	for _, c := range r.Contracts {
		if !r.Up { // the Report of a stuck loop still has the old states
			c.Kept, c.Broken, c.Unjudged = 0, 0, c.Kept+c.Broken+c.Unjudged
		}
		labels = appendLabel(appendLabel(labels[:0], "cluster", r.Cluster), "owner", c.Owner)
		labels = appendLabel(labels, "contract", c.Name)
		b.add(contractFamily.Name, appendLabel(labels, "state", "kept"), int64(c.Kept))
		b.add(contractFamily.Name, appendLabel(labels, "state", "broken"), int64(c.Broken))
		b.add(contractFamily.Name, appendLabel(labels, "state", "unjudged"), int64(c.Unjudged))
	}
	return b.flush()
}
