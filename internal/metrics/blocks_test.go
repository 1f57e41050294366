package metrics

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func TestThousandsOfQueuesMakeOneSoundStream(t *testing.T) {
	r, want := &model.Report{Cluster: "prod"}, ""
	for i := range 2500 {
		profile := &model.Profile{Contract: &model.Contract{}, Effective: &model.Settings{}}
		profile.ID = model.QueueID{Vhost: "/", Name: fmt.Sprint("q", i)}
		r.Queues = append(r.Queues, &model.QueueReport{Profile: profile, Stats: model.QueueStats{Ready: model.Some(int64(i))}})
		want += fmt.Sprintf("thumper_queue_messages_ready{cluster=\"prod\",vhost=\"/\",queue=\"q%d\"} %[1]d\n", i)
	}
	var stream bytes.Buffer
	rig.Check(t, writeGzip(&stream, renderQueues(r, config.Series{})))
	// The reader checks the length and the checksum.
	if text := rig.Must(io.ReadAll(rig.Must(gzip.NewReader(&stream))(t)))(t); !strings.Contains(string(text), want) {
		t.Error("the series of ready messages are not all there, together and in order")
	}
}
