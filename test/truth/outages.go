package truth

// outageKind says what does not work.
type outageKind int

const (
	apiRefuses outageKind = iota
	// apiFlaky fails some of the polls.
	apiFlaky
	// apiHangs holds each poll until it ends. The queues keep working.
	apiHangs
	// brokerFrozen also stops the clients and the statistics.
	brokerFrozen
	// brokerStopped ends with a restart, which resets the counters.
	brokerStopped
	// thumperStopped begins with kill -9.
	thumperStopped
	outageKinds
)

func (k outageKind) String() string {
	return [...]string{
		"the API refuses", "the API fails often", "the API hangs",
		"the broker is frozen", "the broker is stopped", "Thumper is stopped",
	}[k]
}

type outage struct {
	kind        outageKind
	from, until seconds
}

// outageSet has one bit for each kind of outage.
type outageSet uint8

func (s outageSet) has(kind outageKind) bool { return s&(1<<kind) != 0 }

// randomOutages returns one outage, or a series of the same kind.
func randomOutages(r random, t tier) (outages []outage) {
	kind, from := outageKind(r.IntN(int(outageKinds))), r.between(thumperStart+1, t.length)
	length, pause, repeats := r.between(1, pick[seconds](r, 15, 90, 400)), r.between(15, 60), 1
	switch {
	case kind == apiFlaky:
		length = r.between(minute, t.length)
	case kind == brokerStopped:
		length = r.between(5, 90)
	case kind == thumperStopped && r.oneIn(3):
		length, repeats = r.between(1, 5), 12
	case r.oneIn(3):
		length, repeats = r.between(5, 45), 3
	}
	for range repeats {
		outages = append(outages, outage{kind, from, from + length})
		from += length + pause
	}
	return outages
}
