package main

import (
	"context"
	"os"
	"os/signal"
	"time"
)

// repeatDelay separates a second Ctrl-C from one signal that arrives twice:
// timeout(1) sends it to the process, and then to the process group.
const repeatDelay = time.Second

// stopOnSignal returns a context that ends at the first of the signals. After
// that, only a second Ctrl-C ends the process immediately.
func stopOnSignal(signals ...os.Signal) context.Context {
	ctx, stop := context.WithCancel(context.Background())
	received := make(chan os.Signal, 1)
	signal.Notify(received, signals...)
	go func() {
		<-received
		stop()
		time.Sleep(repeatDelay)
		signal.Reset(os.Interrupt)
	}()
	return ctx
}
