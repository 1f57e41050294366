package topologytest

import "github.com/thumper/thumper/model"

// FrameworkLayout is what one framework declares.
type FrameworkLayout struct {
	Name    string
	Declare func(s *Fixture)
	// Work is its work queue. Failure and Delay are "" if it has no such queue. All other queues are skipped.
	Work, Failure, Delay string
	// Unrecognised means that nothing shows the framework of its work queue.
	Unrecognised bool
}

// Roles returns the role of each queue that is watched.
func (l FrameworkLayout) Roles() map[string]model.Role {
	roles := map[string]model.Role{l.Work: model.WorkRole}
	roles[l.Failure], roles[l.Delay] = model.DeadLetterRole, model.RetryRole
	delete(roles, "")
	return roles
}

// Endpoint adds a queue that is bound to an exchange of its own name.
func (s *Fixture) Endpoint(name, kind, key string, arguments ...string) {
	s.Exchange(name, kind)
	s.BoundQueue(name, key, name, arguments...)
}

const (
	someUUID = "0b1c3a52-7f0e-4d7b-9d55-0c6f1f3b8a11"
	someHex  = "0b1c3a527f0e4d7b9d550c6f1f3b8a11"
)

// FrameworkLayouts follow each framework's source code.
var FrameworkLayouts = []FrameworkLayout{
	{Name: "Spring AMQP", Work: "uploads.resizer", Failure: "uploads.resizer.dlq", Declare: func(s *Fixture) {
		s.Exchange("uploads", "topic")
		s.Exchange("DLX", "direct")
		s.BoundQueue("uploads", "#", "uploads.resizer",
			"x-dead-letter-exchange=DLX x-dead-letter-routing-key=uploads.resizer")
		s.BoundQueue("DLX", "uploads.resizer", "uploads.resizer.dlq")
		s.BoundQueue("uploads", "#", "uploads.anonymous.HjmUJj0wLgJzTY20BRgKO-").AutoDelete = true
		s.Queue("spring.gen-HjmUJj0wLgJzTY20BRgKO-").AutoDelete = true
	}},
	{Name: "MassTransit", Work: "submit-order", Failure: "submit-order_error", Declare: func(s *Fixture) {
		s.Endpoint("submit-order", "fanout", "")
		s.Endpoint("submit-order_error", "fanout", "")
		s.Exchange("Shop.Contracts:SubmitOrder", "fanout")
		s.BindExchange("Shop.Contracts:SubmitOrder", "", "submit-order")
		s.Endpoint("web01_Shop_bus_yryoyyfbfnbbqe6jbdqgzs4g8x", "fanout", "", "x-expires=60000")
	}},
	{Name: "NServiceBus", Work: "Sales", Failure: "error", Declare: func(s *Fixture) {
		s.Endpoint("Sales", "fanout", "", "x-queue-type=quorum")
		s.Endpoint("error", "fanout", "", "x-queue-type=quorum")
		s.Exchange("nsb.v2.delay-delivery", "topic")
		s.BindExchange("nsb.v2.delay-delivery", "#.Sales", "Sales")
		s.Endpoint("nsb.v2.delay-level-00", "topic", "#", "x-message-ttl=1000 x-dead-letter-exchange=nsb.v2.delay-delivery")
	}},
	{Name: "Rebus", Work: "billing", Failure: "error", Declare: func(s *Fixture) {
		s.Exchange("RebusDirect", "direct")
		s.BoundQueue("RebusDirect", "billing", "billing")
		s.BoundQueue("RebusDirect", "error", "error")
	}},
	{
		Name: "EasyNetQ", Work: "Shop.Paid, Shop_mail", Failure: "EasyNetQ_Default_Error_Queue",
		Delay: "Shop.Paid, Shop_00_00_30",
		Declare: func(s *Fixture) {
			s.Exchange("Shop.Paid, Shop", "topic")
			s.BoundQueue("Shop.Paid, Shop", "#", "Shop.Paid, Shop_mail")
			s.Exchange("ErrorExchange_", "direct")
			s.BoundQueue("ErrorExchange_", "", "EasyNetQ_Default_Error_Queue")
			s.Endpoint("Shop.Paid, Shop_00_00_30", "topic", "#",
				`x-message-ttl=30000 x-dead-letter-exchange="Shop.Paid,\u0020Shop"`)
			s.Queue("easynetq.response." + someUUID).AutoDelete = true
		},
	},
	{Name: "Wolverine", Work: "incidents", Failure: "wolverine-dead-letter-queue", Declare: func(s *Fixture) {
		s.Endpoint("wolverine-dead-letter-queue", "fanout", "wolverine-dead-letter-queue")
		s.Queue("incidents", "x-dead-letter-exchange=wolverine-dead-letter-queue")
		s.Queue("wolverine.response." + someUUID).AutoDelete = true
		s.Queue("wolverine.control.1").AutoDelete = true
	}},
	{Name: "Celery", Work: "celery", Declare: func(s *Fixture) {
		s.Endpoint("celery", "direct", "celery")
		s.Exchange("celeryev", "topic")
		s.BoundQueue("celeryev", "worker.#", "celeryev."+someUUID, "x-expires=60000").AutoDelete = true
		s.Exchange("celery.pidbox", "fanout")
		s.BoundQueue("celery.pidbox", "", "celery@web01.celery.pidbox", "x-expires=60000").AutoDelete = true
		s.Queue(someUUID).AutoDelete = true
	}},
	{Name: "Dramatiq", Work: "default", Failure: "default.XQ", Delay: "default.DQ", Declare: func(s *Fixture) {
		s.Queue("default", "x-dead-letter-exchange= x-dead-letter-routing-key=default.XQ")
		s.Queue("default.DQ", "x-dead-letter-exchange= x-dead-letter-routing-key=default.XQ")
		s.Queue("default.XQ", "x-message-ttl=604800000")
	}},
	{Name: "oslo.messaging", Work: "conductor", Declare: func(s *Fixture) {
		s.Exchange("nova", "topic")
		s.BoundQueue("nova", "conductor", "conductor")
		s.Exchange("conductor_fanout", "fanout")
		s.BoundQueue("conductor_fanout", "conductor", "conductor_fanout_"+someHex, "x-expires=1800000")
		s.Queue("reply_"+someHex, "x-expires=1800000")
		s.Queue("reply_node1:nova-api:1")
	}},
	{
		Name: "Symfony Messenger", Work: "messages", Failure: "failed", Delay: "delay_messages_messages_30000_retry",
		Declare: func(s *Fixture) {
			s.Endpoint("messages", "fanout", "")
			s.Endpoint("failed", "fanout", "")
			s.Exchange("delays", "direct")
			s.BoundQueue("delays", "delay_messages_messages_30000_retry", "delay_messages_messages_30000_retry",
				"x-message-ttl=30000 x-expires=40000 x-dead-letter-exchange= x-dead-letter-routing-key=messages")
		},
	},
	{Name: "Laravel", Work: "jobs", Delay: "jobs.delay.30000", Declare: func(s *Fixture) {
		s.Queue("jobs")
		s.Queue("jobs.delay.30000",
			"x-message-ttl=30000 x-expires=60000 x-dead-letter-exchange= x-dead-letter-routing-key=jobs")
	}},
	{Name: "Sneakers", Work: "logs", Failure: "logs-error", Delay: "logs-retry", Declare: func(s *Fixture) {
		s.Exchange("sneakers", "direct")
		s.BoundQueue("sneakers", "logs", "logs", "x-dead-letter-exchange=logs-retry")
		s.Endpoint("logs-retry", "topic", "#", "x-message-ttl=60000 x-dead-letter-exchange=logs-retry-requeue")
		s.Endpoint("logs-error", "topic", "#")
		s.Exchange("logs-retry-requeue", "topic")
		s.Bind("logs-retry-requeue", "#", "logs")
	}},
	{Name: "NestJS", Work: "cats_queue", Unrecognised: true, Declare: func(s *Fixture) { s.Queue("cats_queue") }},
	{
		Name: "Rascal", Work: "users:save", Failure: "dead_letters:users", Delay: "delay:1m", Unrecognised: true,
		Declare: func(s *Fixture) {
			for _, name := range []string{"service", "delay", "retry", "dead_letters"} {
				s.Exchange(name, "topic")
			}
			s.BoundQueue("service", "user.#", "users:save",
				"x-dead-letter-exchange=dead_letters x-dead-letter-routing-key=users.dead_letter")
			s.Bind("retry", "users:save.#", "users:save")
			s.BoundQueue("delay", "delay.1m", "delay:1m", "x-message-ttl=60000 x-dead-letter-exchange=retry")
			s.BoundQueue("dead_letters", "users.dead_letter", "dead_letters:users")
			s.Queue("replies:" + someUUID).AutoDelete = true
		},
	},
}
