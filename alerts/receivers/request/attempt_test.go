package request

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/model"
)

func TestTimeoutsAndWhetherThePostMayHaveArrived(t *testing.T) {
	const accepted = notify.Failure(-1)
	answerAfter := func(delay time.Duration) func(net.Conn) {
		return func(conn net.Conn) {
			if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
				_, _ = io.Copy(io.Discard, request.Body)
			}
			time.Sleep(delay)
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
		}
	}
	readHalf := func(conn net.Conn) { _, _ = io.CopyN(io.Discard, conn, 50_000) }
	for name, c := range map[string]struct {
		connect time.Duration
		serve   func(net.Conn)
		want    notify.Failure
		took    time.Duration
	}{
		"an answer after 20 s":        {0, answerAfter(20 * time.Second), accepted, 20 * time.Second},
		"slow to connect, and answer": {4 * time.Second, answerAfter(39 * time.Second), accepted, 43 * time.Second},
		"no answer":                   {0, answerAfter(time.Minute), notify.Uncertain, 40 * time.Second},
		"no connection":               {time.Minute, readHalf, notify.Retry, 10 * time.Second},
		"closed during the request":   {0, readHalf, notify.Retry, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, err := New("test", model.Receiver{}, QuoteNothing)
				if err != nil {
					t.Fatal(err)
				}
				client.http.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
					time.Sleep(c.connect)
					ours, theirs := net.Pipe()
					go func() {
						_ = theirs.SetDeadline(time.Now().Add(2 * time.Minute))
						c.serve(theirs)
						_ = theirs.Close()
					}()
					return ours, nil
				}}
				began, got := time.Now(), accepted
				_, err = client.PostJSON(t.Context(), "http://receiver.test/", strings.Repeat("x", 100_000))
				if failed, ok := errors.AsType[*notify.SendError](err); ok {
					got = failed.Failure
				}
				if took := time.Since(began); got != c.want || took != c.took {
					t.Errorf("got failure %d after %s: %v", got, took, err)
				}
				time.Sleep(time.Hour) // lets the server end
			})
		})
	}
}
