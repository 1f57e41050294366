package frameworks

import (
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// The functions in this file return the zero value for text that they cannot parse.

// massTransitQueue parses rabbitmq://host/vhost/queue?options. The vhost is optional.
func massTransitQueue(text string) string {
	address, err := url.Parse(text)
	if err != nil {
		return ""
	}
	return address.Path[strings.LastIndex(address.Path, "/")+1:]
}

// wolverineQueue parses rabbitmq://queue/name. The scheme differs if the application has named its broker.
func wolverineQueue(text string) string {
	address, err := url.Parse(text)
	if err != nil || address.Host != "queue" {
		return ""
	}
	return strings.TrimPrefix(address.Path, "/")
}

// lastRejectingQueue parses an x-death header in JSON, whose newest entry is first.
func lastRejectingQueue(text string) string {
	var deaths []struct{ Queue, Reason string }
	if err := json.Unmarshal([]byte(text), &deaths); err != nil {
		return ""
	}
	for _, death := range deaths {
		if death.Reason == "rejected" {
			return death.Queue
		}
	}
	return ""
}

func rfc3339Time(text string) time.Time {
	at, _ := time.Parse(time.RFC3339, text)
	return at
}

// nServiceBusTime parses "2026-03-04 05:06:07:000462 Z", which is always UTC, to the second.
func nServiceBusTime(text string) time.Time {
	at, _ := time.Parse(time.DateTime, text[:min(len(text), len(time.DateTime))])
	return at
}

func unixMilliTime(text string) time.Time {
	millis, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}
