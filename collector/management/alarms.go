package management

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/thumper/thumper/model"
)

// alarmsTimeout is short because the check costs a broker of any size about a millisecond.
const alarmsTimeout = 10 * time.Second

// Alarms reads the resource alarms that are in effect. It accepts only the broker's own answers:
// a proxy's 503 is not an alarm, and an alarm that cannot be read makes the whole list unknown.
func (c *Client) Alarms(ctx context.Context) (alarms []model.Alarm, err error) {
	err = c.send(ctx, request{timeout: alarmsTimeout, healthCheck: true}, func(call *call) error {
		reply, err := call.rabbitHole().HealthCheckAlarms()
		if err == nil {
			alarms, err = convertAlarms(reply.Alarms)
		}
		passed := reply.Ok() || len(reply.Alarms) > 0
		if err == nil && len(alarms) == 0 && (!passed || call.reply.StatusCode != http.StatusOK) {
			return errors.New("it has neither the status ok nor a list of alarms")
		}
		return err
	})
	if isNotFound(err) { // LavinMQ has no such check, and the usual fix for a 404 would mislead.
		_, cause := c.Overview(ctx)
		if errors.Is(cause, errLavinMQ) {
			return nil, cause
		}
	}
	return alarms, err
}

func convertAlarms(entries []rabbithole.AlarmInEffect) (alarms []model.Alarm, _ error) {
	for _, alarm := range entries {
		switch {
		case alarm.Node != "" && alarm.Resource == "memory":
			alarms = append(alarms, model.Alarm{Node: alarm.Node, Rule: model.MemoryAlarm})
		case alarm.Node != "" && strings.HasPrefix(alarm.Resource, "disk"):
			alarms = append(alarms, model.Alarm{Node: alarm.Node, Rule: model.DiskAlarm})
		case alarm.Resource != "file descriptors": // That alarm blocks no publisher.
			return nil, missing("an alarm", "node or resource")
		}
	}
	return alarms, nil
}
