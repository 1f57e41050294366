package fakeslack

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

// FaultKind is a way for Slack to fail.
type FaultKind string

// The faults. Only AcceptThenFail, AcceptThenHang and Slow keep the message.
const (
	RateLimit      FaultKind = "429"
	ServerError    FaultKind = "500"
	Unavailable    FaultKind = "503"
	Hang           FaultKind = "hang"
	EmptyReply     FaultKind = "{}"
	AcceptThenFail FaultKind = "accept-then-fail"
	AcceptThenHang FaultKind = "accept-then-hang"
	Slow           FaultKind = "slow"
	ErrorCode      FaultKind = "error-code"
)

// Fault makes some requests fail.
type Fault struct {
	Kind FaultKind
	// Method and Channel limit it, if set. A webhook's method is "webhook".
	Method  string
	Channel string
	// Times is how many requests fail; 0 means all until ClearFaults.
	Times int
	// RetryAfter goes with RateLimit, and is a second unless set.
	RetryAfter time.Duration
	// Delay goes with Slow, and is how late the answer is.
	Delay time.Duration
	// Code goes with ErrorCode, and is Slack's code, such as "update_failed".
	Code string
}

// Inject adds a fault. The oldest one that matches a request applies.
func (s *Server) Inject(f Fault) {
	defer s.lock()()
	s.faults = append(s.faults, &f)
}

// ClearFaults removes all faults. A request that already hangs continues until its caller cancels it.
func (s *Server) ClearFaults() {
	defer s.lock()()
	s.faults = nil
}

func (s *Server) takeFault(c *call) Fault {
	for i, f := range s.faults {
		if f.Method != "" && f.Method != c.method || f.Channel != "" && s.channel(f.Channel) != s.channel(c.Channel) {
			continue
		}
		f.Times--
		if f.Times == 0 {
			s.faults = slices.Delete(s.faults, i, i+1)
		}
		return *f
	}
	return Fault{}
}

// handle records a call and passes it to serve. It returns false if a fault has replied instead.
func (s *Server) handle(w http.ResponseWriter, r *http.Request, c *call, serve func(*call) response) (response, bool) {
	var a response
	s.mu.Lock()
	fault := s.takeFault(c)
	if slices.Contains([]FaultKind{"", AcceptThenFail, AcceptThenHang, Slow}, fault.Kind) {
		a = serve(c)
	}
	request := Request{Method: c.method, Error: cmp.Or(fault.Code, string(fault.Kind), a.Error), Received: c.received}
	if c.Channel != "" {
		request.Channel = s.channel(c.Channel).name
	}
	s.requests = append(s.requests, request)
	s.mu.Unlock()

	switch fault.Kind {
	case "":
		return a, true
	case Slow:
		select {
		case <-time.After(fault.Delay):
		case <-r.Context().Done():
		case <-s.closed:
		}
		return a, true
	case ErrorCode:
		return response{Error: fault.Code}, true
	case RateLimit:
		return response{Error: "ratelimited", retryAfter: cmp.Or(fault.RetryAfter, time.Second)}, true
	case ServerError, AcceptThenFail:
		w.WriteHeader(http.StatusInternalServerError)
	case Unavailable:
		w.WriteHeader(http.StatusServiceUnavailable)
	case EmptyReply:
		writeJSON(w, struct{}{})
	case Hang, AcceptThenHang:
		select {
		case <-r.Context().Done():
		case <-s.closed:
		}
		panic(http.ErrAbortHandler)
	}
	return a, false
}
