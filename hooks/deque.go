package hooks

// deque is a list that is cheap to change near either end, where tags are added and removed.
// It stops allocating once it has reached its working size.
type deque[T any] struct {
	items []T
	head  int
}

func (q *deque[T]) len() int    { return len(q.items) - q.head }
func (q *deque[T]) at(i int) *T { return &q.items[q.head+i] }

func (q *deque[T]) insert(i int, item T) {
	if len(q.items) == cap(q.items) && q.head > q.len() {
		q.keep(func(*T) bool { return true })
	}
	q.items = append(q.items, item)
	if after := q.items[q.head+i:]; len(after) > 1 {
		copy(after[1:], after)
		after[0] = item
	}
}

func (q *deque[T]) remove(i int) {
	var zero T
	live := q.items[q.head:]
	if last := len(live) - 1; i < last-i {
		copy(live[1:], live[:i])
		live[0] = zero
		q.head++
	} else {
		copy(live[i:], live[i+1:])
		live[last] = zero
		q.items = q.items[:q.head+last]
	}
}

// keep removes the items that are not wanted, visiting each once, in order.
func (q *deque[T]) keep(wanted func(*T) bool) {
	kept := 0
	for i := q.head; i < len(q.items); i++ {
		if wanted(&q.items[i]) {
			q.items[kept] = q.items[i]
			kept++
		}
	}
	var zero T
	for i := kept; i < len(q.items); i++ {
		q.items[i] = zero
	}
	q.items, q.head = q.items[:kept], 0
}
