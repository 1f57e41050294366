package management

import (
	"strings"
	"testing"
)

func TestDelayedMessagesArePartOfTheDepth(t *testing.T) {
	const queue = `[{"name":"q","vhost":"/","type":"quorum","messages_ready":1,"messages_unacknowledged":2,`
	for _, rest := range []string{`"messages_delayed":5,"messages_dlx":3}]`, `"messages":8}]`} {
		queues, err := newQueueDecoder(nil).decode(strings.NewReader(queue+rest), nil, nil)
		if err != nil || !queues[0].Stats.Delayed.Is(5) || !queues[0].Stats.Depth().Is(8) {
			t.Errorf("%s: got %+v, %v", rest, queues, err)
		}
	}
}
