package model

// DLQRead is what a sweep saw of the thumper dlq commands on one queue.
type DLQRead struct {
	// Running means that the lock exists.
	Running bool
	// Markers are the names of the read markers.
	Markers []string
}

// ConsumersOf counts the queue's consumers in the list, which has none of Thumper's. c may be nil.
func (c *Clients) ConsumersOf(queue QueueID) (n int64) {
	if c == nil {
		return 0
	}
	for i := range c.Consumers {
		if c.Consumers[i].Queue == queue {
			n++
		}
	}
	return n
}
