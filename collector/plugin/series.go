package plugin

// field is one number of a row.
type field uint8

// The fields.
const (
	published field = iota
	delivered
	autoAcked
	got
	gotAutoAcked
	gotEmpty
	redelivered
	acked
	dropped
	returned
	confirmed
	connectionsOpened

	ready
	unacked
	messages
	reductions
	consumers
	readyBytes
	persistent
	persistentBytes
	prefetch
	globalPrefetch
	streamLag
	// These are about the node.
	uptime
	memoryUsed
	memoryLimit
	diskFree
	diskLimit
	descriptorsUsed
	descriptorsLimit
	queuesDeleted
	logins
	// leader marks the node that leads a replicated queue.
	leader
	// These are about all queues of a type on the node.
	allRejected
	allOverLimit
	allExpired
	allOverflowed
	allDelivered

	// The fields before counterFields only grow, and are added up over rows and nodes.
	counterFields = ready
)

const (
	seriesPrefix   = "rabbitmq_detailed_"
	totalsPrefix   = "rabbitmq_global_messages_"
	identitySeries = "rabbitmq_identity_info"
)

// fields gives the field of each series that is read, by its name without seriesPrefix.
var fields = map[string]field{
	"queue_messages_ready": ready, "queue_messages_unacked": unacked, "queue_messages": messages,
	"queue_process_reductions_total": reductions, "queue_consumers": consumers,
	"queue_messages_ready_bytes": readyBytes, "queue_messages_persistent": persistent,
	"queue_messages_persistent_bytes": persistentBytes, "stream_consumer_max_offset_lag": streamLag,

	"queue_exchange_messages_published_total": published,
	"queue_messages_delivered_ack_total":      delivered, "queue_messages_delivered_total": autoAcked,
	"queue_get_ack_total": got, "queue_get_total": gotAutoAcked, "queue_get_empty_total": gotEmpty,
	"queue_messages_redelivered_total": redelivered, "queue_messages_acked_total": acked,
	"exchange_messages_unroutable_dropped_total": dropped, "exchange_messages_unroutable_returned_total": returned,

	"queue_messages_published_total":       published,
	"channel_messages_delivered_ack_total": delivered, "channel_messages_delivered_total": autoAcked,
	"channel_get_ack_total": got, "channel_get_total": gotAutoAcked, "channel_get_empty_total": gotEmpty,
	"channel_messages_redelivered_total": redelivered, "channel_messages_acked_total": acked,
	"channel_messages_unroutable_dropped_total": dropped, "channel_messages_unroutable_returned_total": returned,
	"channel_messages_confirmed_total": confirmed, "channel_messages_published_total": published,
	"channel_consumers": consumers, "channel_messages_unacked": unacked,
	"consumer_prefetch": prefetch, "channel_prefetch": globalPrefetch,

	"connections_opened_total": connectionsOpened, "erlang_uptime_seconds": uptime,
	"process_resident_memory_bytes": memoryUsed, "resident_memory_limit_bytes": memoryLimit,
	"disk_space_available_bytes": diskFree, "disk_space_available_limit_bytes": diskLimit,
	"process_open_fds": descriptorsUsed, "process_max_fds": descriptorsLimit,
	"queues_deleted_total": queuesDeleted, "auth_attempts_total": logins, "queue_info": leader,
}

// totalFields is the same for the series that start with totalsPrefix.
var totalFields = map[string]field{
	"dead_lettered_rejected_total": allRejected, "dead_lettered_delivery_limit_total": allOverLimit,
	"dead_lettered_expired_total": allExpired, "dead_lettered_maxlen_total": allOverflowed,
	"delivered_total": allDelivered,
}
