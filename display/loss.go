package display

import (
	"strings"
	"time"

	"github.com/thumper/thumper/model"
)

var lossPhrases = map[model.LossCause]string{
	model.LostByReject:        "by rejects",
	model.LostByDeliveryLimit: "by the delivery limit",
	model.LostByExpiry:        "by expiry",
	model.LostByOverflow:      "by overflow",
	model.LostByPurge:         "by a purge",
	model.LostByDeletion:      "by the deletion of the queue",
	model.LostByRestart:       "by a restart",
	model.LostByUnknown:       "for an unknown reason",
}

// LostBy completes "lost 492 messages", as in "by a purge".
func LostBy(cause model.LossCause) string { return lossPhrases[cause] }

// Alternatives is "expired or overflow".
func Alternatives(causes []model.LossCause) string {
	names := make([]string, len(causes))
	for i, cause := range causes {
		names[i] = string(cause)
	}
	return strings.Join(names, " or ")
}

// Period is "at 14:02 UTC" or "from 14:02 to 14:09 UTC". It names the days if they differ.
func Period(from, to time.Time) string {
	from, to = from.UTC(), to.UTC()
	layout := "15:04"
	if from.YearDay() != to.YearDay() {
		layout = "Jan 2 15:04"
	}
	if to.Sub(from) < time.Minute {
		return "at " + to.Format("15:04") + " UTC"
	}
	return "from " + from.Format(layout) + " to " + to.Format(layout) + " UTC"
}
