package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/internal/dlq/jobs"
	"github.com/thumper/thumper/test/rig"
)

// jobServer starts each job with these events, and then calls rest. stop answers the requests to stop it.
func jobServer(t *testing.T, events string, rest, stop http.HandlerFunc) *client.Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			stop(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/x-ndjson")
		fmt.Fprintln(w, `{"job":"j1"}`+"\n"+events)
		_ = http.NewResponseController(w).Flush()
		rest(w, r)
	}))
	t.Cleanup(server.Close)
	return client.New(server.URL, "token")
}

func TestAnAnswerWithoutAResultIsAnErrorAndGivesOnlyWholeLines(t *testing.T) {
	for _, end := range []string{"", `{"line":{"body":`} {
		api := jobServer(t, `{"line":{"body":"a"}}`+"\n{}\n"+end, func(http.ResponseWriter, *http.Request) {}, nil)
		var lines strings.Builder
		_, err := api.RunJob(t.Context(), jobs.Export, jobs.Request{Queue: "q"}, client.JobOutput{Lines: &lines})
		rig.WantText(t, fmt.Sprint(err), "ended before the result", "still in the queue")
		rig.Want(t, "lines", lines.String(), `{"body":"a"}`+"\n")
	}
}

func TestAStopIsRepeatedUntilItReachesTheJobsReplica(t *testing.T) {
	var attempts atomic.Int32
	stopped := make(chan struct{})
	api := jobServer(t, `{"notice":"running"}`, func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-stopped:
			fmt.Fprintln(w, `{"result":{"replayed":{"replayed":7},"stopped":true,"error":"interrupted"}}`)
		case <-r.Context().Done():
		}
	}, func(w http.ResponseWriter, _ *http.Request) {
		if attempts.Add(1) == 1 {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.WriteHeader(http.StatusNoContent)
		close(stopped)
	})
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	result, err := api.RunJob(ctx, jobs.Replay, jobs.Request{}, client.JobOutput{Notice: func(string) { interrupt() }})
	rig.Want(t, "error", fmt.Sprint(err), "interrupted")
	rig.Want(t, "replayed", result.Replayed.Replayed, 7)
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("the disk is full") }

func TestAJobWhoseLinesCannotBeWrittenIsStoppedEvenIfNoReplicaKnowsIt(t *testing.T) {
	t.Parallel()
	untilClosed := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	api := jobServer(t, `{"line":{}}`, untilClosed, http.NotFound)
	_, err := api.RunJob(t.Context(), jobs.Discard, jobs.Request{Yes: true}, client.JobOutput{Lines: fullDisk{}})
	lost, ok := errors.AsType[*client.LostOutputError](err)
	rig.Want(t, "the error names the job", ok && lost.JobID == "j1", true)
	rig.WantText(t, fmt.Sprint(err), "the disk is full", "Some messages may have moved")
}

func TestAResultWithoutItsContentIsNotTakenForSuccess(t *testing.T) {
	api := jobServer(t, `{"result":{}}`, func(http.ResponseWriter, *http.Request) {}, nil)
	_, err := api.RunJob(t.Context(), jobs.Export, jobs.Request{}, client.JobOutput{})
	rig.WantText(t, fmt.Sprint(err), "not Thumper's")
}
