package truth

import "math/rand/v2"

// random makes all the choices of one scenario.
type random struct{ *rand.Rand }

func newRandom(seed uint64) random { return random{rand.New(rand.NewPCG(seed, 0))} }

// between includes both ends.
func (r random) between(low, high seconds) seconds { return low + seconds(r.IntN(int(high-low)+1)) }

func (r random) oneIn(n int) bool { return r.IntN(n) == 0 }

func pick[T any](r random, choices ...T) T { return choices[r.IntN(len(choices))] }
