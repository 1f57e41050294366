package collector

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/thumper/thumper/model"
)

// Both are short because the check costs the broker about a millisecond, whatever its size.
const (
	alarmsPeriod  = 500 * time.Millisecond
	alarmsTimeout = 10 * time.Second
)

type alarmsReply struct {
	Status string `json:"status"`
	Alarms []struct {
		Node     string `json:"node"`
		Resource string `json:"resource"`
	} `json:"alarms"`
}

// alarms is the alarms lane.
func (a *api) alarms(ctx context.Context) model.Observation {
	start := time.Now()
	var alarms []model.Alarm
	read := func(body io.Reader) (err error) {
		alarms, err = decodeAlarms(body)
		return err
	}
	raised := func(body io.Reader) bool { return read(body) == nil && len(alarms) > 0 }
	err := a.get(ctx, request{path: "health/checks/alarms", within: alarmsTimeout, unavailable: raised}, read)
	seen := observe(model.AlarmsSource, start, err)
	seen.Period = max(alarmsPeriod, min(2*seen.Took, seen.Took+soonestRetry))
	switch {
	case err == nil:
		seen.Alarms = alarms
	case forbidden(err):
		// Each refusal is a line in the broker's log, and may count toward a lock-out.
		seen.Period = max(seen.Period, min(a.cluster.Interval, soonestRetry))
	}
	return seen
}

// decodeAlarms takes only the broker's own words for an answer. A proxy's 503
// is no alarm, and a list that cannot be read in full is no all-clear for the rest.
func decodeAlarms(body io.Reader) ([]model.Alarm, error) {
	reply, err := decodeObject[alarmsReply](body)
	if err != nil {
		return nil, err
	}
	if len(reply.Alarms) == 0 && reply.Status != "ok" {
		return nil, errors.New("it is neither an all-clear nor a list of alarms")
	}
	var alarms []model.Alarm
	for _, alarm := range reply.Alarms {
		switch {
		case alarm.Node != "" && alarm.Resource == "memory":
			alarms = append(alarms, model.Alarm{Node: alarm.Node, Rule: model.MemoryAlarm})
		case alarm.Node != "" && strings.HasPrefix(alarm.Resource, "disk"):
			alarms = append(alarms, model.Alarm{Node: alarm.Node, Rule: model.DiskAlarm})
		case alarm.Resource != "file descriptors": // That one blocks no publisher.
			return nil, lacks("an alarm", "node or resource")
		}
	}
	return alarms, nil
}
