package topology

import (
	"time"

	"github.com/thumper/thumper/model"
)

// ParseSettings reads queue arguments or a policy definition. prefix is "x-" for arguments and "" for a policy.
func ParseSettings(t model.Table, prefix string) model.Settings {
	s := model.Settings{
		DeadLetterExchange:   t.Text(prefix + "dead-letter-exchange"),
		DeadLetterRoutingKey: t.Text(prefix + "dead-letter-routing-key"),
		DeadLetterStrategy:   t.Text(prefix + "dead-letter-strategy").Value,
		MessageTTL:           t.Number(prefix + "message-ttl"),
		Expires:              t.Number(prefix + "expires"),
		MaxLength:            t.Number(prefix + "max-length"),
		MaxLengthBytes:       t.Number(prefix + "max-length-bytes"),
		MaxAge:               t.Text(prefix + "max-age").Value,
		DeliveryLimit:        t.Number(prefix + "delivery-limit"),
		Overflow:             t.Text(prefix + "overflow").Value,
		SingleActiveConsumer: t.Bool("x-single-active-consumer").Value,
		MaxPriority:          t.Number("x-max-priority"),
		InitialReplicas:      t.Number("x-quorum-initial-group-size"),
	}
	if !s.InitialReplicas.Known {
		s.InitialReplicas = t.Number(prefix + "initial-cluster-size")
	}
	return s
}

// Millis converts a setting in milliseconds to a duration. A huge setting does not overflow.
func Millis(n int64) time.Duration {
	const maxDuration = 200 * 365 * 24 * time.Hour
	return time.Duration(min(n, maxDuration.Milliseconds())) * time.Millisecond
}
