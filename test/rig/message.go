package rig

import (
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// FullMessage has every property, and a header of every type.
func FullMessage() amqp.Publishing {
	return amqp.Publishing{
		ContentType: "application/x-protobuf", ContentEncoding: "gzip", DeliveryMode: 2, Priority: 3,
		CorrelationId: "id-é", ReplyTo: "replies", Expiration: "60000", MessageId: "m\u202e1",
		Timestamp: time.Unix(1700000000, 0),
		Type:      "order", UserId: "shop", AppId: "checkout", Body: []byte{0, 0xff, '\n'},
		Headers: amqp.Table{
			"bool": true, "nil": nil, "string": "é\r\n", "binary string": "\xff", "bytes": []byte("abc"),
			"\xfe": "name", "base64:x": "name",
			"int8": int8(-8), "uint8": uint8(200), "int16": int16(-16), "uint16": uint16(65535), "int32": int32(-32),
			"uint32": uint32(math.MaxUint32), "int64": int64(math.MaxInt64), "float32": float32(0.1), "float64": 1e300,
			"nan": math.NaN(), "infinity": float32(math.Inf(-1)),
			"decimal": amqp.Decimal{Scale: 2, Value: -1999}, "time": time.Unix(1<<40, 0),
			"list": []any{int32(1), []any{}, amqp.Table{"int32": "not a type"}}, "empty": amqp.Table{},
		},
	}
}
