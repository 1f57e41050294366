package history

import (
	"net/url"
	"time"

	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/model"
)

// format is the version of the keys and records. Raise it only for a change that an older Thumper would misread.
const format = 1

// The keys. Those of the totals are in totals.go.
const (
	stateKey       = "state"
	timelinePrefix = "incident/"         // ID
	summaryPrefix  = store.SummaryPrefix // ID
	openPrefix     = "open/"             // ID; the value is empty
	sentPrefix     = "sent/"             // time, owner, receiver
	sentToPrefix   = "sent-to/"          // owner, then the rest of a key of sent/; the value is empty
	actionPrefix   = "action/"           // time, ID
	receiverPrefix = "receiver/"         // owner, receiver
	watchedPrefix  = "watched/"          // cluster
	listPrefix     = "contracts/"        // day, hash
)

// marker is the value of a key that only has to exist.
var marker = []byte{'1'}

func timeKey(prefix string, at time.Time) string { return prefix + at.UTC().Format(model.IDTimeFormat) }

func sentKey(n *model.Notification) string {
	return sentPrefix + n.At.UTC().Format(model.IDTimeFormat+".000000000") + "/" + receiverName(n.Owner, n.Receiver)
}

func sentToKey(owner, sentKey string) string {
	return sentToPrefix + url.PathEscape(owner) + "/" + sentKey[len(sentPrefix):]
}

func receiverName(owner string, kind model.ReceiverKind) string {
	return url.PathEscape(owner) + "/" + string(kind)
}
