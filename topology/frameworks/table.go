package frameworks

import (
	"regexp"

	"github.com/thumper/thumper/model"
)

const (
	uuid         = `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`
	osloID       = `([0-9a-f]{32}|[^:]+:[^:]+:\d+)$`
	symfonyStamp = `X-Message-Stamp-Symfony\Component\Messenger\Stamp\`
	wolverineDLQ = "wolverine-dead-letter-queue"
)

var nServiceBusDelivery = []string{"nsb.v2.delay-delivery", "nsb.delay-delivery"}

// table is in order of precedence. The comments on a row name the source code that it follows.
var table = []Framework{
	{
		// Base64UrlNamingStrategy, and Spring Cloud Stream's RabbitExchangeQueueProvisioner.
		Name:          "Spring AMQP",
		exchanges:     []string{"DLX"},
		needsExchange: true,
		work:          deadLettersTo("DLX", ""),
		// With a dead-letter exchange of its own, NAME.dlq is used for retries.
		failure: []convention{{name: "{queue}.dlq", is: all(boundTo("DLX"), not(hasDeadLetterArgument))}},
		temporary: []temporary{
			{prefix: "spring.gen-"},
			{autoDelete: true, pattern: regexp.MustCompile(`\.anonymous\.[\w-]{22}$`), word: "anonymous"},
		},
		// RepublishMessageRecoverer and MessageProperties.
		headers: messageHeaders{
			exchange:   path{"x-original-exchange"},
			routingKey: path{"x-original-routingKey"},
			errors:     []path{{"x-exception-message"}},
			remove: []string{
				"x-exception-message", "x-exception-stacktrace", "x-original-exchange", "x-original-routingKey",
				"retry-count",
			},
		},
	},
	{
		// RabbitMqSendTopology, and DefaultEndpointNameFormatter, which ends a temporary name with an ID.
		Name:      "MassTransit",
		work:      all(ownExchange("fanout"), behind(isMassTransitType)),
		otherWork: ownExchange("fanout"),
		failure: []convention{
			{name: "{queue}_error", is: ownExchange("fanout"), filled: byAppOnFirstUse},
			{name: "{queue}_skipped", is: ownExchange("fanout"), filled: byAppOnFirstUse},
		},
		temporary: []temporary{
			{contains: "_bus_", pattern: massTransitTemporary("_bus_"), word: "bus"},
			{prefix: "bus-", pattern: massTransitTemporary("-"), word: "bus"},
			{autoDelete: true, pattern: massTransitTemporary("_endpoint_"), word: "endpoint"},
			{autoDelete: true, pattern: massTransitTemporary("_response_"), word: "response"},
		},
		// MessageHeaders and RabbitMqEndpointAddress.
		headers: messageHeaders{
			queue:      path{"MT-Fault-InputAddress"},
			parseQueue: massTransitQueue,
			errors:     []path{{"MT-Fault-Message"}},
			failedAt:   path{"MT-Fault-Timestamp"},
			parseTime:  rfc3339Time,
			skipped:    header{"MT-Reason", "dead-letter"},
			// MT-Fault-Address stays: the sender sets it, to say where faults are reported.
			remove: []string{
				"MT-Reason", "MT-Redelivery-Count", "MT-Fault-InputAddress", "MT-Fault-Message", "MT-Fault-Timestamp",
				"MT-Fault-ExceptionType", "MT-Fault-StackTrace", "MT-Fault-MessageType", "MT-Fault-ConsumerType",
				"MT-Fault-RetryCount", "MT-Fault-RedeliveryCount",
			},
		},
	},
	{
		// DelayInfrastructure, to which both routing topologies bind every endpoint, and ErrorQueueSettings.
		Name:          "NServiceBus",
		exchanges:     nServiceBusDelivery,
		needsExchange: true,
		work:          isNServiceBusEndpoint,
		failure:       []convention{{name: "error", ifInUse: true, filled: byApp}},
		auditQueue:    "audit",
		temporary:     []temporary{{prefix: "nsb.delay-level-"}, {prefix: "nsb.v2.delay-level-"}, {prefix: "nsb.v2.verify-"}},
		// Headers, FaultsHeaderKeys and DateTimeOffsetHelper.
		headers: messageHeaders{
			queue:          path{"NServiceBus.FailedQ"},
			errors:         []path{{"NServiceBus.ExceptionInfo.Message"}},
			failedAt:       path{"NServiceBus.TimeOfFailure"},
			parseTime:      nServiceBusTime,
			remove:         []string{"NServiceBus.FailedQ", "NServiceBus.TimeOfFailure", "NServiceBus.FLRetries"},
			removePrefixes: []string{"NServiceBus.Retries", "NServiceBus.ExceptionInfo."},
		},
	},
	{
		// RabbitMqTransport and RetryStrategySettings.
		Name:          "Rebus",
		exchanges:     []string{"RebusDirect"},
		needsExchange: true,
		work:          boundTo("RebusDirect"),
		failure:       []convention{{name: "error", is: boundTo("RebusDirect"), filled: byApp}},
		// DeadletterQueueErrorHandler, DefaultRetryStep and RabbitMqTransport.
		headers: messageHeaders{
			// This is the name that Rebus consumes from. An @ in it is part of the name.
			queue:  path{"rbs2-source-queue"},
			errors: []path{{"rbs2-error-details"}},
			// The date is in the format of the consumer's locale, and ends with the UTC offset.
			errorPrefix: regexp.MustCompile(`^\d+ unhandled exceptions: .*?[+-]\d\d:\d\d: `),
			remove:      []string{"rbs2-source-queue", "rbs2-error-details", "rbs2-delivery-count", "rbs2-defer-count"},
		},
	},
	{
		// Conventions, DefaultConsumeErrorStrategy and DeadLetterExchangeAndMessageTtlScheduler.
		Name:          "EasyNetQ",
		work:          either(isEasyNetQSubscription, boundTo("easy_net_q_rpc")),
		otherWork:     hasExchange("ErrorExchange_{queue}"),
		failure:       []convention{{name: "EasyNetQ_Default_Error_Queue", filled: byAppOnFirstUse}},
		delay:         []convention{{is: isEasyNetQSchedule}},
		temporary:     []temporary{{prefix: "easynetq.response.", word: "response"}},
		WrapsFailures: true,
	},
	{
		// RabbitMqTransport and RabbitMqQueue.
		Name:          "Wolverine",
		exchanges:     []string{wolverineDLQ},
		needsExchange: true,
		work:          deadLettersTo(wolverineDLQ, ""),
		failure:       []convention{{name: wolverineDLQ}},
		temporary: []temporary{
			{prefix: "wolverine.response.", word: "response"},
			{prefix: "wolverine.control.", autoDelete: true, word: "control"},
		},
		// DeadLetterQueueConstants and EnvelopeMapper.
		headers: messageHeaders{
			markers:    []string{"exception-message", "wolverine-protocol-version"},
			queue:      path{"original-destination"},
			parseQueue: wolverineQueue,
			errors:     []path{{"exception-message"}},
			failedAt:   path{"failed-at"},
			parseTime:  unixMilliTime,
			remove: []string{
				"exception-message", "exception-type", "exception-stack", "failed-at", "original-destination", "attempts",
			},
		},
	},
	{
		// celery/app/amqp.py and events/event.py; kombu's pidbox.py and native_delayed_delivery.py.
		Name:          "Celery",
		needsExchange: true,
		exchanges:     []string{"celery", "celeryev", "celery.pidbox", "celery_delayed_delivery"},
		work:          either(boundTo("celery"), all(boundWithOwnName, behind(isCeleryDelivery))),
		otherWork:     all(boundWithOwnName, ownExchange("direct")),
		workers:       model.Workers{HoldDelayed: true},
		temporary: []temporary{
			{suffix: ".pidbox", word: "pidbox"},
			{prefix: "celeryev.", word: "celeryev"},
			{contains: "celery_delayed_", pattern: regexp.MustCompile(`(^|_)celery_delayed_\d+$`), word: "delayed"},
			{autoDelete: true, pattern: regexp.MustCompile(`^` + uuid + `$`)}, // a client's results
		},
		broadcasts:   []string{"celeryev", "celery.pidbox", "reply.celery.pidbox"},
		AcksEarly:    true,
		FailuresGoTo: "its result backend",
		// celery/app/amqp.py, task protocol 2.
		headers: messageHeaders{
			markers:   []string{"task"},
			setToZero: []string{"retries"},
		},
	},
	{
		// dramatiq/brokers/rabbitmq.py and common.py.
		Name:    "Dramatiq",
		work:    deadLettersTo("", "{queue}.XQ"),
		failure: []convention{{name: "{queue}.XQ", ifWorkIsKnown: true}},
		delay:   []convention{{name: "{queue}.DQ", ifWorkIsKnown: true, held: true}},
	},
	{
		// _drivers/amqpdriver.py and impl_rabbit.py. An ID is random, or HOST:PROCESS:NUMBER.
		Name: "oslo.messaging",
		work: all(boundWithOwnName, isOsloTopic),
		temporary: []temporary{
			{prefix: "reply_", pattern: regexp.MustCompile(`^reply_` + osloID), word: "reply"},
			{contains: "_fanout_", pattern: regexp.MustCompile(`_fanout_` + osloID), word: "fanout"},
		},
		AcksEarly:    true,
		FailuresGoTo: "the reply to the caller",
	},
	{
		// The AMQP transport's Connection.php. The failure transport is named failed only by convention.
		Name:      "Symfony Messenger",
		exchanges: []string{"delays"},
		work:      all(named("messages"), ownExchange("fanout")),
		otherWork: either(ownExchange("fanout"), boundTo("messages")),
		failure:   []convention{{name: "failed", is: all(boundTo("failed"), not(hasDeadLetterArgument)), filled: byApp}},
		delay:     []convention{{is: all(expires, boundTo("delays"))}},
		workers:   model.Workers{Poll: true, RejectAfterCopy: true},
		// Serializer.php. The default PhpSerializer puts these stamps in the body instead.
		headers: messageHeaders{
			errors: []path{{symfonyStamp + "ErrorDetailsStamp", "exceptionMessage"}},
			remove: []string{
				symfonyStamp + "ErrorDetailsStamp", symfonyStamp + "RedeliveryStamp",
				symfonyStamp + "SentToFailureTransportStamp",
			},
		},
	},
	{
		// RabbitMQQueue.php in laravel-queue-rabbitmq. By default, a work queue has no binding and no argument.
		Name:         "Laravel",
		delay:        []convention{{is: expires, workQueue: laravelWorkQueue}},
		workers:      model.Workers{Poll: true},
		FailuresGoTo: "its failed_jobs table",
		headers:      messageHeaders{removeNested: []path{{"laravel", "attempts"}}},
	},
	{
		Name:    "Sneakers",
		work:    boundTo("{queue}-retry-requeue"),
		failure: []convention{{name: "{queue}-error", is: ownExchange("topic"), ifWorkIsKnown: true, filled: byApp}},
		delay:   []convention{{name: "{queue}-retry", is: ownExchange("topic"), ifWorkIsKnown: true}},
		// Handlers::Maxretry. It counts retries by x-death. retry_info is not removed,
		// because it holds the only copy of the original headers and properties.
		headers: messageHeaders{
			queue:        path{"retry_info", "properties", "headers", "x-death"},
			parseQueue:   lastRejectingQueue,
			errors:       []path{{"retry_info", "error"}, {"retry_info", "error_class"}},
			failedAt:     path{"retry_info", "failed_at"},
			parseTime:    rfc3339Time,
			savedHeaders: path{"retry_info", "properties", "headers"},
		},
	},
	{
		// ServerRMQ and ClientRMQ declare one plain queue, and use direct reply-to.
		Name:      "NestJS",
		temporary: []temporary{{prefix: "amq.rabbitmq.reply-to"}},
	},
	{
		// config/configure.js. The application's config names every queue; the delay queue is that of examples/advanced.
		Name:      "Rascal",
		delay:     []convention{{is: all(namePrefix("delay:"), boundTo("delay"), deadLettersTo("retry", "")), byCC: true}},
		temporary: []temporary{{autoDelete: true, pattern: regexp.MustCompile(`:` + uuid + `$`)}},
		// SubscriberError.js, Subscription.js and Publication.js. The rest of the header
		// stays: the consumer needs it to decrypt the body and to restore the routing key.
		headers: messageHeaders{
			queue:      path{"rascal", "originalQueue"},
			exchange:   path{"rascal", "originalExchange"},
			routingKey: path{"rascal", "originalRoutingKey"},
			errors:     []path{{"rascal", "error", "message"}},
			removeNested: []path{
				{"rascal", "recovery"}, {"rascal", "redeliveries"}, {"rascal", "error"}, {"rascal", "originalQueue"},
			},
		},
	},
	{
		Name: "custom",
		// Names that applications often choose for their own retry code.
		headers: messageHeaders{
			errors: []path{
				{"x-error"}, {"x-error-message"}, {"x-last-error"}, {"x-exception"}, {"x-failure-reason"}, {"error"},
			},
			remove: []string{
				"x-retry-count", "x-retries", "x-retry", "x-current-retry", "x-retry-attempt", "x-attempt", "x-attempts",
				"x-redelivered-count", "retry-count", "retry_count", "retryCount",
			},
		},
	},
}
