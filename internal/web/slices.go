package web

// first returns at most the first n of a list.
func first[T any](all []T, n int) []T { return all[:min(n, len(all))] }

// convert maps a list, and never returns nil, which JSON would write as null.
func convert[T, U any](all []T, one func(T) U) []U {
	out := make([]U, len(all))
	for i := range all {
		out[i] = one(all[i])
	}
	return out
}

// having returns the members of a list that pass a test.
func having[T any](all []T, test func(*T) bool) []*T {
	var out []*T
	for i := range all {
		if test(&all[i]) {
			out = append(out, &all[i])
		}
	}
	return out
}

func same[T any](item T) T { return item }
