package monitor

import "context"

// task is a goroutine that can be stopped and waited for.
type task struct {
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}
}

func start(run func(context.Context)) *task {
	t := &task{done: make(chan struct{})}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	go func() {
		defer close(t.done)
		run(t.ctx)
	}()
	return t
}

func (t *task) stop() {
	t.cancel()
	<-t.done
}
