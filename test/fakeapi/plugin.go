package fakeapi

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"
)

// PluginPath is the plugin's path for Handle and Requests.
const PluginPath = "/metrics/detailed"

// StartPlugin serves the node's Prometheus plugin too.
func (s *Server) StartPlugin() {
	s.plugin = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests[r.URL.Path]++
		handler := s.handlers[r.URL.Path]
		s.mu.Unlock()
		if handler == nil {
			handler = http.HandlerFunc(s.ServePlugin)
		}
		handler.ServeHTTP(w, r)
	}))
	s.PluginURL = s.plugin.URL
}

// ServePlugin answers as the plugin does if no handler is set.
func (a *API) ServePlugin(w http.ResponseWriter, r *http.Request) {
	now, inv := a.state()
	out := bufio.NewWriterSize(w, 64<<10)
	// perQueue leaves out the queues for which value returns absent.
	perQueue := func(labels string, value func(*queue) int64, names ...string) {
		for _, name := range names {
			for _, q := range inv.queues {
				if n := value(q); n != absent {
					line := append(append(out.AvailableBuffer(), "rabbitmq_detailed_"...), name...)
					line = append(append(append(line, `{vhost="/",queue="`...), q.name...), labels...)
					_, _ = out.Write(append(strconv.AppendInt(line, n, 10), '\n')) // a client may leave
				}
			}
		}
	}
	ifWork := func(n, otherwise int64) func(*queue) int64 {
		return func(q *queue) int64 {
			if q.dlq {
				return otherwise
			}
			return n
		}
	}
	const plain = `"} `
	ready := func(q *queue) int64 { return now.ready[q.name] }
	for _, family := range r.URL.Query()["family"] {
		switch family {
		case "node_metrics":
			fmt.Fprintf(out, "rabbitmq_detailed_erlang_uptime_seconds %.3f\n", (time.Hour + time.Since(a.started)).Seconds())
		case "connection_churn_metrics":
			fmt.Fprintln(out, "rabbitmq_detailed_queues_deleted_total", now.changes)
		case "queue_coarse_metrics":
			perQueue(plain, ready, "queue_messages_ready", "queue_messages")
			perQueue(plain, ifWork(0, 0), "queue_messages_unacked")
			perQueue(plain, ifWork(now.completed, 1), "queue_process_reductions_total")
			perQueue(`",queue_type="rabbit_classic_queue",membership="leader"} `, ifWork(1, 1), "queue_info")
		case "queue_consumer_count":
			perQueue(plain, ifWork(1, 0), "queue_consumers")
		case "queue_metrics":
			perQueue(plain, ready, "queue_messages_ready_bytes", "queue_messages_persistent", "queue_messages_persistent_bytes")
		case "queue_delivery_metrics":
			perQueue(plain, ifWork(now.completed, absent), "queue_messages_delivered_ack_total", "queue_messages_acked_total")
			perQueue(plain, ifWork(0, absent), "queue_get_ack_total", "queue_get_total", "queue_get_empty_total",
				"queue_messages_delivered_total", "queue_messages_redelivered_total")
		case "queue_exchange_metrics":
			perQueue(`",exchange=""} `, ifWork(now.completed, absent), "queue_exchange_messages_published_total")
		}
	}
	fmt.Fprintln(out, `rabbitmq_build_info{rabbitmq_version="4.2.5"} 1`)
	fmt.Fprintf(out, "rabbitmq_identity_info{rabbitmq_node=%q,rabbitmq_cluster_permanent_id=\"fake\"} 1\n", Node)
	_ = out.Flush()
}
