package topologytest

import "github.com/thumper/thumper/model"

// DeliveryLimit adds a work queue, orders, behind an exchange with an alternate, and its DLQ.
func (s *Fixture) DeliveryLimit(arguments ...string) {
	s.Exchange("shop", "topic", "alternate-exchange=shop.ae")
	s.Exchange("shop.ae", "fanout")
	s.Exchange("orders.dlx", "direct")
	s.BoundQueue("shop.ae", "", "orders.unrouted", "x-queue-type=quorum x-delivery-limit=-1")
	s.BoundQueue("shop", "order.*", "orders",
		append(arguments, "x-dead-letter-exchange=orders.dlx x-dead-letter-routing-key=orders")...)
	s.BoundQueue("orders.dlx", "orders", "orders.graveyard", "x-queue-type=quorum x-delivery-limit=-1")
}

// TimedRetry adds a work queue whose consumer publishes to a TTL retry queue. Both share one DLX with the DLQ.
func (s *Fixture) TimedRetry(work, retry, dlq string) {
	s.Exchange("notifications", "direct")
	s.Exchange("mail.x", "direct")
	s.BoundQueue("notifications", "mail", work, "x-dead-letter-exchange=mail.x x-dead-letter-routing-key=dead")
	s.Bind("mail.x", "work", work)
	s.BoundQueue("mail.x", "again", retry,
		"x-message-ttl=3000 x-dead-letter-exchange=mail.x x-dead-letter-routing-key=work")
	s.BoundQueue("mail.x", "dead", dlq)
}

// RetryInPlace adds a work queue, stock, that names a DLX which nobody declared.
func (s *Fixture) RetryInPlace() {
	s.Exchange("inventory", "direct")
	s.BoundQueue("inventory", "reserve", "stock", "x-dead-letter-exchange=stock.dlx")
}

// RetryWaitFailure adds a work queue that dead-letters to a retry queue, whose
// consumer publishes to a wait queue or a failure queue, and its contract.
func (s *Fixture) RetryWaitFailure(work, retry, wait, failure string) *model.Contract {
	s.Exchange("shipping", "direct")
	s.Exchange("shipping.x", "direct")
	s.BoundQueue("shipping", "label", work, "x-dead-letter-exchange=shipping.x x-dead-letter-routing-key=again")
	s.BoundQueue("shipping.x", "again", retry)
	s.BoundQueue("shipping.x", "label", wait, "x-message-ttl=2000 x-dead-letter-exchange=shipping")
	s.BoundQueue("shipping.x", "end", failure)
	c := s.Contract("shipping", model.StandardTier, model.Glob(work))
	c.DeadLetterQueues = []string{failure}
	return c
}

// Frameworks adds the queues of a MassTransit, an NServiceBus and a Celery application, and their contracts.
func (s *Fixture) Frameworks() {
	for _, name := range []string{"SubmitOrder", "SubmitOrder_error", "SubmitOrder_skipped", "CancelOrder", "Sales",
		"Billing", "error", "audit"} {
		s.Exchange(name, "fanout")
		s.BoundQueue(name, "", name)
	}
	s.Contract("orders", model.StandardTier, "*Order*").DeadLetterQueues = []string{"{queue}_error", "{queue}_skipped"}
	s.Queue("web1_OrderApi_bus_yryyyybcnymrnq7qbdqube68nb", "x-expires=60000").Durable = false

	s.Contract("sales", model.StandardTier, "Sales").DeadLetterQueues = []string{"error"}
	s.Contract("billing", model.StandardTier, "Billing").DeadLetterQueues = []string{"error"}
	s.Contract("platform", model.StandardTier, "error")
	s.Contract("platform", model.StandardTier, "audit").HoldsMessages = true
	s.Exchange("nsb.v2.delay-delivery", "topic")
	s.BindExchange("nsb.v2.delay-delivery", "#.Sales", "Sales")
	s.Queue("nsb.v2.delay-level-00", "x-queue-type=quorum x-message-ttl=1000 x-dead-letter-exchange=nsb.v2.delay-delivery")

	s.Contract("tasks", model.StandardTier, "celery*").Failures = model.FailuresDiscard
	s.Queue("celery")
	for _, name := range []string{"celery@web1.celery.pidbox", "celeryev.0c5ad2f1", "celery_delayed_3"} {
		s.Queue(name).Durable = false
	}
}
