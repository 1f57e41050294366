package topology

// budget keeps the work linear where thousands of patterns overlap thousands
// of bindings. Each key gets a few steps, and all share a reserve.
type budget struct {
	own, reserve int
	spent        bool
}

const stepsPerKey = 48

func (b *budget) spend(steps int) bool {
	switch {
	case steps <= b.own:
		b.own -= steps
	case steps <= b.reserve:
		b.reserve -= steps
	default:
		b.spent = true
		return false
	}
	return true
}
