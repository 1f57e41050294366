package frameworks

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
)

var failedAt = time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)

const sneakersFailure = `{"error":"card declined","num_attempts":6,"failed_at":"2026-03-04T06:06:07+01:00",
	"properties":{"content_type":"application/json","headers":{"tenant":"acme","tries":2,"x-death":[
		{"count":5,"reason":"expired","queue":"orders-retry","exchange":"orders-retry","routing-keys":["order.paid"]},
		{"count":5,"reason":"rejected","queue":"orders","exchange":"shop","routing-keys":["order.paid"]}]}},
	"error_class":"Billing::Declined","error_message":"card declined","backtrace":["worker.rb:9:in 'work'"]}`

type testCase struct {
	// name starts with the name of the framework.
	name    string
	headers amqp.Table
	want    Failure
	// reset is what Reset leaves. Nil means that it changes nothing.
	reset amqp.Table
}

var cases = []testCase{
	{
		name: "Spring AMQP",
		headers: amqp.Table{
			"x-exception-message": "card declined\nfor order 17", "x-exception-stacktrace": []byte("org.example..."),
			"x-original-exchange": "shop", "x-original-routingKey": "order.paid", "retry-count": int64(3),
			"__TypeId__": "com.shop.Order",
		},
		want:  Failure{Route: model.Some(Route{"shop", "order.paid"}), Error: "card declined"},
		reset: amqp.Table{"__TypeId__": "com.shop.Order"},
	},
	{
		name:    "Spring AMQP with an empty routing key",
		headers: amqp.Table{"x-original-exchange": "events", "x-original-routingKey": "", "x-exception-message": nil},
		want:    Failure{Route: model.Some(Route{"events", ""})},
		reset:   amqp.Table{},
	},
	{
		name: "MassTransit",
		headers: amqp.Table{
			"MT-Reason": "fault", "MT-Fault-InputAddress": "rabbitmq://mq/eu%2Fprod/orders?type=direct",
			"MT-Fault-Message": "card declined", "MT-Fault-Timestamp": "2026-03-04T05:06:07.0000000Z",
			"MT-Fault-ExceptionType": "System.Exception", "MT-Fault-StackTrace": "at Shop.Consume()",
			"MT-Fault-ConsumerType": "Shop.OrderConsumer", "MT-Fault-MessageType": "Shop.Order",
			"MT-Fault-RetryCount": int32(5), "MT-Fault-RedeliveryCount": int32(2), "MT-Redelivery-Count": int32(2),
			"MT-Fault-Address": "rabbitmq://mq/faults",
		},
		want:  Failure{Queue: "orders", Error: "card declined", Time: failedAt},
		reset: amqp.Table{"MT-Fault-Address": "rabbitmq://mq/faults"},
	},
	{
		name:    "MassTransit with an AMQP timestamp",
		headers: amqp.Table{"MT-Fault-InputAddress": []byte("rabbitmq://mq/orders"), "MT-Fault-Timestamp": failedAt},
		want:    Failure{Queue: "orders", Time: failedAt},
		reset:   amqp.Table{},
	},
	{
		name:    "MassTransit without a consumer for the message",
		headers: amqp.Table{"MT-Reason": []byte("dead-letter")},
		want:    Failure{Skipped: true},
		reset:   amqp.Table{},
	},
	{
		name: "NServiceBus",
		headers: amqp.Table{
			"NServiceBus.FailedQ": "orders", "NServiceBus.TimeOfFailure": "2026-03-04 05:06:07:000462 Z",
			"NServiceBus.ExceptionInfo.Message": "card declined", "NServiceBus.ExceptionInfo.StackTrace": "at Shop",
			"NServiceBus.Retries": "3", "NServiceBus.Retries.Timestamp": "2026-03-04 05:05:07:000001 Z",
			"NServiceBus.FLRetries": "5", "NServiceBus.MessageId": "m1",
		},
		want:  Failure{Queue: "orders", Error: "card declined", Time: failedAt},
		reset: amqp.Table{"NServiceBus.MessageId": "m1"},
	},
	{
		name: "Rebus",
		headers: amqp.Table{
			"rbs2-source-queue": []byte("orders"), "rbs2-msg-id": []byte("m1"),
			"rbs2-error-details": []byte("5 unhandled exceptions: 3/4/2026 5:06:07 AM +00:00: " +
				"System.Exception: closed until 09:00 +01:00: try later\r\n   at Shop.Handle()"),
			"rbs2-delivery-count": []byte("6"), "rbs2-defer-count": []byte("2"),
		},
		want:  Failure{Queue: "orders", Error: "System.Exception: closed until 09:00 +01:00: try later"},
		reset: amqp.Table{"rbs2-msg-id": []byte("m1")},
	},
	{
		name: "Rebus in another locale, with an @ in the queue name",
		headers: amqp.Table{
			"rbs2-source-queue":  "orders@eu",
			"rbs2-error-details": "1 unhandled exceptions: 04-03-2026 02.06.07 -03:00: System.Exception: declined",
		},
		want:  Failure{Queue: "orders@eu", Error: "System.Exception: declined"},
		reset: amqp.Table{},
	},
	{
		name:    "Rebus in its older format",
		headers: amqp.Table{"rbs2-error-details": "System.AggregateException: 1 unhandled exceptions (declined)\n --"},
		want:    Failure{Error: "System.AggregateException: 1 unhandled exceptions (declined)"},
		reset:   amqp.Table{},
	},
	{
		name: "Wolverine",
		headers: amqp.Table{
			"exception-message": "card declined", "exception-type": "System.Exception", "exception-stack": "at Shop",
			"failed-at": "1772600767000", "original-destination": "rabbitmq://queue/orders?consumer=2",
			"attempts": "3", "source": "shop",
		},
		want:  Failure{Queue: "orders", Error: "card declined", Time: failedAt},
		reset: amqp.Table{"source": "shop"},
	},
	{
		name:    "Wolverine with native dead-lettering",
		headers: amqp.Table{"wolverine-protocol-version": "1.0", "attempts": "3"},
		reset:   amqp.Table{"wolverine-protocol-version": "1.0"},
	},
	{
		name: "Wolverine with an address that is no queue, and an impossible time",
		headers: amqp.Table{
			"exception-message": "no", "original-destination": "rabbitmq://exchange/shop",
			"failed-at": "9000000000000000000",
		},
		want:  Failure{Error: "no"},
		reset: amqp.Table{},
	},
	{
		name:    "Celery",
		headers: amqp.Table{"lang": "py", "task": "shop.charge", "retries": int32(3)},
		reset:   amqp.Table{"lang": "py", "task": "shop.charge", "retries": int32(0)},
	},
	{
		name:    "Sneakers",
		headers: amqp.Table{"retry_info": sneakersFailure},
		want:    Failure{Queue: "orders", Error: "card declined", Time: failedAt},
	},
	{
		name:    "Sneakers after a second failure",
		headers: amqp.Table{"retry_info": `[` + sneakersFailure + `,["error","older"],["num_attempts",6]]`},
		want:    Failure{Queue: "orders", Error: "card declined", Time: failedAt},
	},
	{
		name:    "Sneakers with an exception that has no message",
		headers: amqp.Table{"retry_info": []byte(`{"error":"","error_class":"Timeout::Error"}`)},
		want:    Failure{Error: "Timeout::Error"},
	},
	{
		name: "Rascal",
		headers: amqp.Table{"rascal": amqp.Table{
			"originalQueue": "orders", "originalVhost": "/", "redeliveries": int8(0),
			"originalExchange": "shop", "originalRoutingKey": "order.paid", "restoreRoutingHeaders": true,
			"error":      amqp.Table{"message": "card declined", "code": "E_CARD"},
			"recovery":   amqp.Table{"orders": amqp.Table{"republished": int8(10)}},
			"encryption": amqp.Table{"name": "v1", "iv": "00ff", "originalContentType": "application/json"},
		}},
		want: Failure{Queue: "orders", Route: model.Some(Route{"shop", "order.paid"}), Error: "card declined"},
		reset: amqp.Table{"rascal": amqp.Table{
			"originalVhost":    "/",
			"originalExchange": "shop", "originalRoutingKey": "order.paid", "restoreRoutingHeaders": true,
			"encryption": amqp.Table{"name": "v1", "iv": "00ff", "originalContentType": "application/json"},
		}},
	},
	{
		name:    "custom",
		headers: amqp.Table{"x-error": " ", "error": "\n card declined \n", "X-Retry-Count": 3, "x-max-retry": 5},
		want:    Failure{Error: "card declined"},
		reset:   amqp.Table{"x-error": " ", "error": "\n card declined \n", "x-max-retry": 5},
	},
	{
		name:    "custom names that a framework also uses",
		headers: amqp.Table{"attempts": 3, "retries": 3, "failed-at": "1772600767000"},
	},
	{
		name: "Symfony Messenger",
		headers: amqp.Table{
			"type":                                       `App\Message\Sms`,
			symfonyStamp + "ErrorDetailsStamp":           `[{"exceptionCode":0,"exceptionMessage":"no credit"}]`,
			symfonyStamp + "RedeliveryStamp":             `[{"retryCount":3}]`,
			symfonyStamp + "SentToFailureTransportStamp": `[{"originalReceiverName":"async"}]`,
		},
		want:  Failure{Error: "no credit"},
		reset: amqp.Table{"type": `App\Message\Sms`},
	},
	{
		name:    "Laravel",
		headers: amqp.Table{"laravel": amqp.Table{"attempts": int32(3)}},
		reset:   amqp.Table{"laravel": amqp.Table{}},
	},
	{
		name:    "custom error from before the framework's",
		headers: amqp.Table{"error": "older", "rbs2-error-details": "newer"},
		want:    Failure{Error: "newer"},
		reset:   amqp.Table{"error": "older"},
	},
}

func TestEachFrameworksHeadersAreReadAndReset(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			before := Text(c.headers)
			if c.reset == nil {
				c.reset = c.headers
			}
			wantEqual(t, "Read", Read(c.headers), c.want)
			wantEqual(t, "Reset", Reset(c.headers), c.reset)
			wantEqual(t, "the original headers", Text(c.headers), before)
		})
	}
}

func TestEveryFrameworkWithHeadersHasATestCase(t *testing.T) {
	for _, f := range table {
		tested := slices.ContainsFunc(cases, func(c testCase) bool { return c.name == f.Name })
		if !tested && !reflect.ValueOf(f.headers).IsZero() {
			t.Errorf("%s has no test case", f.Name)
		}
	}
}

func TestASavedHeaderIsFoundOnlyWhereTheFrameworkSavedIt(t *testing.T) {
	headers := amqp.Table{"retry_info": sneakersFailure, "region": "eu"}
	wantEqual(t, "saved", SavedHeader(headers, "tries"), "2")
	wantEqual(t, "not saved", SavedHeader(headers, "region"), "")
}

func TestOddValuesDoNotPanic(t *testing.T) {
	const depth = 20_000
	var deep any = "x"
	for range depth {
		deep = amqp.Table{"error": []any{deep}}
	}
	values := []any{
		nil, true, int8(-1), math.NaN(), amqp.Decimal{}, time.Unix(math.MaxInt64, 0), "", "\xff", "%zz://", "null",
		`"text"`, `{"error":{"message":[]},"properties":7}`, strings.Repeat("[", depth), strings.Repeat("é", 1<<18),
		[]any{}, []any{nil}, amqp.Table(nil), amqp.Table{"error": 1, "recovery": "x"}, deep,
	}
	for _, value := range values {
		headers := amqp.Table{}
		for _, c := range cases {
			for name := range c.headers {
				headers[name] = value
			}
		}
		failure := Read(headers)
		wantEqual(t, "the error is too long", len(failure.Error) > maxErrorBytes, false)
		wantEqual(t, "time", failure.Time, time.Time{})
		SavedHeader(headers, "tries")
		Reset(headers)
	}
	wantEqual(t, "no headers", Read(nil), Failure{})
	wantEqual(t, "no headers", Reset(nil), nil)
}

func TestTablesAndListsAreWrittenAsJSON(t *testing.T) {
	value := amqp.Table{
		"text": []byte("a<b"), "at": failedAt, "price": amqp.Decimal{Scale: 2, Value: 1999},
		"list": []any{uint8(1), 2.5, true, nil, math.NaN(), float32(math.Inf(1)), amqp.Table{}},
	}
	wantEqual(t, "table", Text(value),
		`{"at":"2026-03-04T05:06:07Z","list":[1,2.5,true,null,"NaN","+Inf",{}],"price":"1999e-2","text":"a<b"}`)
	wantEqual(t, "text", Text(`say "hi"`), `say "hi"`)
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	diff := cmp.Diff(want, got)
	if diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
