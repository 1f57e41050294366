package management

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/thumper/thumper/model"
)

// messageStats are the counters of a queue, a channel, a vhost or an exchange.
// The broker leaves out a counter until it first changes, so a missing one is 0.
type messageStats struct {
	publish, publishIn, deliverGet, ack, deliverNoAck, redeliver, dropped, returned int64
	publishOut, get, getNoAck, getEmpty                                             int64
	// present means that the entry had message_stats. invalid means that a counter was
	// not a count, which makes all of them unknown, because rules subtract them from each other.
	present, invalid bool
}

// UnmarshalJSONFrom fails only if the JSON itself is broken.
func (s *messageStats) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	s.present = true
	if in.PeekKind() != '{' {
		s.invalid = true
		return in.SkipValue()
	}
	return eachField(in, func(key []byte) error {
		counter := s.field(key)
		raw, err := in.ReadValue()
		if counter != nil {
			count := parseCount(raw)
			*counter, s.invalid = count.Value, s.invalid || !count.Known
		}
		return err
	})
}

func (s *messageStats) field(key []byte) *int64 {
	switch string(key) {
	case "publish":
		return &s.publish
	case "publish_in":
		return &s.publishIn
	case "publish_out":
		return &s.publishOut
	case "deliver_get":
		return &s.deliverGet
	case "ack":
		return &s.ack
	case "deliver_no_ack":
		return &s.deliverNoAck
	case "get":
		return &s.get
	case "get_empty":
		return &s.getEmpty
	case "get_no_ack":
		return &s.getNoAck
	case "redeliver":
		return &s.redeliver
	case "drop_unroutable":
		return &s.dropped
	case "return_unroutable":
		return &s.returned
	}
	return nil
}

func (s *messageStats) counters() model.Maybe[model.Counters] {
	if s.invalid {
		return model.Maybe[model.Counters]{}
	}
	return model.Some(model.Counters{
		Published: s.publish, Delivered: s.deliverGet, Acked: s.ack,
		AutoAcked: s.deliverNoAck + s.getNoAck, Redelivered: s.redeliver, Gets: s.get + s.getNoAck + s.getEmpty,
	})
}
