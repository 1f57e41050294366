package frameworks

import (
	"encoding/json"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// asHeader turns JSON's objects into tables.
func asHeader(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			v[key] = asHeader(item)
		}
		return amqp.Table(v)
	case []any:
		for i, item := range v {
			v[i] = asHeader(item)
		}
	}
	return value
}

func FuzzFailureHeaders(f *testing.F) {
	for _, seed := range []string{
		`{"MT-Fault-InputAddress":"rabbitmq://h/v/q?a=b","MT-Fault-Timestamp":"2026-03-04T05:06:07Z","MT-Reason":"fault"}`,
		`{"NServiceBus.FailedQ":"q","NServiceBus.TimeOfFailure":"2026-03-04 05:06:07:000462 Z"}`,
		`{"exception-message":"no\nstock","failed-at":"1772600767000","original-destination":"rabbitmq://queue/q"}`,
		`{"rbs2-error-details":"5 unhandled exceptions: 4/3/2026 +01:00: no stock","task":"t","retries":3}`,
		`{"retry_info":"{\"error\":\"no stock\",\"properties\":{\"headers\":{\"x-death\":[{\"reason\":\"rejected\"}]}}}"}`,
		`{"rascal":{"originalQueue":"q","originalRoutingKey":"k","error":{"message":"no stock"}},"laravel":{"attempts":2}}`,
		`{"x-death":[{"queue":"q","reason":"rejected","routing-keys":["k",1]},7],"x-error":["a",{"b":null}]}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var decoded any
		_ = json.Unmarshal([]byte(text), &decoded) // other text gives no headers
		headers, _ := asHeader(decoded).(amqp.Table)
		before, failure := Text(headers), Read(headers)
		if len(failure.Error) > maxErrorBytes || strings.Contains(failure.Error, "\n") {
			t.Errorf("the error is %q", failure.Error)
		}
		if _, err := failure.Time.MarshalJSON(); err != nil {
			t.Error(err)
		}
		entries, _ := headers["x-death"].([]any)
		if deaths := Deaths(headers); len(deaths) != len(entries) {
			t.Errorf("%d entries of x-death give %v", len(entries), deaths)
		}
		reset := Reset(headers)
		if Text(headers) != before || Text(Reset(reset)) != Text(reset) ||
			Text(reset["x-death"]) != Text(headers["x-death"]) {
			t.Errorf("Reset left %s as %s, and returned %s", before, Text(headers), Text(reset))
		}
	})
}
