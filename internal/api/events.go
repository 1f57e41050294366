package api

import (
	"bufio"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"github.com/thumper/thumper/internal/dlq/jobs"
)

const (
	// streamTimeout is how long a client may leave one write unread. A job holds messages meanwhile.
	streamTimeout = 30 * time.Second
	// keepAlivePeriod is below the time after which proxies close a silent connection.
	keepAlivePeriod = 15 * time.Second
)

// streamWriter writes an answer of any length. It sets the headers at the first write, so an error can come instead.
type streamWriter struct {
	w           http.ResponseWriter
	disposition string
	started     bool
}

func newStreamWriter(w http.ResponseWriter, disposition string) *streamWriter {
	return &streamWriter{w: w, disposition: disposition}
}

func (s *streamWriter) Write(p []byte) (int, error) {
	if header := s.w.Header(); !s.started {
		s.started = true
		header.Set("Content-Type", "application/x-ndjson")
		header.Set("X-Accel-Buffering", "no") // for nginx
		header.Set(gzhttp.HeaderNoCompression, "true")
		if s.disposition != "" {
			header.Set("Content-Disposition", s.disposition)
		}
	}
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(streamTimeout)) // not every writer has deadlines
	n, err := s.w.Write(p)
	if err == nil {
		err = control.Flush()
	}
	return n, err
}

// eventWriter writes a job's events as lines of JSON.
type eventWriter struct {
	mu        sync.Mutex
	out       *bufio.Writer
	keepAlive *time.Timer
	closed    bool
}

func newEventWriter(w http.ResponseWriter) *eventWriter {
	return &eventWriter{out: bufio.NewWriterSize(newStreamWriter(w, ""), 64<<10)}
}

func (e *eventWriter) send(event jobs.Event) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil
	}
	if event.Line != nil { // it is JSON already, and may be large
		e.out.WriteString(`{"line":`)
		_, _ = e.out.Write(event.Line) // the next call repeats its error
		_, err := e.out.WriteString("}\n")
		return err
	}
	if e.keepAlive == nil {
		e.keepAlive = time.AfterFunc(keepAlivePeriod, func() { _ = e.send(jobs.Event{}) }) // the job's next event fails too
	}
	e.keepAlive.Reset(keepAlivePeriod)
	if err := json.NewEncoder(e.out).Encode(event); err != nil {
		return err
	}
	return e.out.Flush()
}

func (e *eventWriter) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed = true; e.keepAlive != nil {
		e.keepAlive.Stop()
	}
}
