package demo

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/thumper/thumper/internal/dlq/jobs"
	"github.com/thumper/thumper/test/rig"
)

// replays leaves out the DLQs of emails and SMS, which their own consumers keep empty.
func (s fixture) replays(t *testing.T) {
	for queue, token := range map[string]string{
		"payments.charge.dlq": s.PaymentsToken, "payments.receipts.dlq": s.PaymentsToken, "payments.refunds.dlq": s.Token,
		"shipping.labels.failed": s.Token,
	} {
		body := strings.NewReader(fmt.Sprintf(`{"queue": %q, "limit": 1, "yes": true}`, queue))
		request := rig.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+"/api/v1/dlq/replay", body))(t)
		request.Header.Set("Authorization", "Bearer "+token)
		reply, err := http.DefaultClient.Do(request)
		rig.Check(t, err)
		events := string(rig.Must(io.ReadAll(reply.Body))(t))
		reply.Body.Close()
		var last jobs.Event
		for line := range strings.Lines(events) {
			rig.Check(t, json.Unmarshal([]byte(line), &last))
		}
		if last.Result == nil || last.Result.Replayed == nil || last.Result.Replayed.Replayed != 1 {
			t.Errorf("%s: %s", queue, events)
		}
	}
}
