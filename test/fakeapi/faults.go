package fakeapi

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// Reply answers with a fixed JSON body.
func Reply(status int, body string) http.Handler { return fixedReply(status, "application/json", body) }

// Page answers as a proxy does, with a web page.
func Page(status int) http.Handler {
	return fixedReply(status, "text/html", "<html><body><h1>Please sign in</h1></body></html>")
}

func fixedReply(status int, kind, body string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", kind)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
}

// Refuse answers 401 with one of RabbitMQ's reasons, such as "Not monitor user".
func Refuse(reason string) http.Handler {
	return Reply(http.StatusUnauthorized, fmt.Sprintf(`{"error":"not_authorised","reason":%q}`, reason))
}

// Alarm answers the alarms check with an alarm on Node. resource is "memory" or "disk space".
func Alarm(resource string) http.Handler {
	body := fmt.Sprintf(`{"status":"failed","alarms":[{"node":%q,"resource":%q}]}`, Node, resource)
	return Reply(http.StatusServiceUnavailable, body)
}

// Hang never answers.
func Hang() http.Handler {
	return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
}

// Delay answers late.
func Delay(wait time.Duration, then http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-r.Context().Done():
		case <-time.After(wait):
			then(w, r)
		}
	})
}

// Reset resets the connection.
func Reset() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		socket, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		if tcp, ok := socket.(*net.TCPConn); ok {
			_ = tcp.SetLinger(0) // Without it, this is a plain close.
		}
		_ = socket.Close()
	})
}

// Endless sends start, and then sends repeated until the client disconnects. It pauses after each write.
func Endless(start, repeated string, pause time.Duration) http.Handler {
	if pause == 0 {
		repeated = strings.Repeat(repeated, 1+(32<<10)/len(repeated))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, start)
		for r.Context().Err() == nil && http.NewResponseController(w).Flush() == nil {
			fmt.Fprint(w, repeated)
			time.Sleep(pause)
		}
	})
}

// FailEvery gives fault every n-th request, starting with the first, and the others to then.
func FailEvery(n int64, fault http.Handler, then http.HandlerFunc) http.Handler {
	var requests atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if (requests.Add(1)-1)%n == 0 {
			fault.ServeHTTP(w, r)
		} else {
			then(w, r)
		}
	})
}
