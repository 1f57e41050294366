package display

import (
	"strings"

	"github.com/thumper/thumper/model"
)

// roleReasons has a phrase for each kind of evidence. {} stands for the other queue.
var roleReasons = map[model.RoleEvidence]string{
	model.NoOtherRole:       "nothing shows that it is a retry or dead-letter queue",
	model.StatedInContract:  "its contract says so",
	model.IsStream:          "it is a stream",
	model.NamedAsDLQ:        "it is the dead_letter_queue of {}",
	model.ReturnsTo:         "it holds messages for a TTL, and then dead-letters them to {}",
	model.GetsDelayedFrom:   "the retry queue {} sends messages here",
	model.DelaysFor:         "it has had no consumer, and dead-letters to {}, which has publishers and consumers",
	model.CompletesWorkFrom: "it has consumers, and {}, which dead-letters to it, has had none",
	model.HasOwnConsumers:   "it has consumers, although it dead-letters to the work queue {}",
	model.GetsFailuresOf:    "{} dead-letters to it",
	model.RelaysFailuresOf:  "{} dead-letters to it, but has another queue as its dead_letter_queue",
	model.NameAlone:         "only its name says so",
	model.MayDelayFor: "it has had no consumer, and dead-letters to {}, which has consumers; " +
		"but it may be a work queue whose consumers are missing",
	model.MayGetFailuresOf:  "applications publish to it; but {} dead-letters to it, so it may be a dead-letter queue",
	model.MayBeFailureQueue: "it has publishers and consumers; but its name says that it may be a dead-letter queue",
}

// RoleReason completes "it has this role because".
func RoleReason(p *model.Profile) string {
	if p.RoleReason.Evidence == model.FrameworkConvention {
		return p.Framework + " uses such a queue that way"
	}
	return strings.Replace(roleReasons[p.RoleReason.Evidence], "{}", p.RoleReason.Other, 1)
}
