package amqp

import (
	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology/rabbitmqctl"
)

// serverVersion is the version of the node at the other end, which can differ from the others during an upgrade.
func serverVersion(connection *amqp091.Connection) model.Version {
	text, _ := connection.Properties["version"].(string)
	version, _ := model.ParseVersion(text)
	return version
}

// refusal explains a probe that the broker refused, and returns nil for any other result.
// From RabbitMQ 4.2.6, a passive declare needs a permission on the queue.
func (p *prober) refusal(result probeResult) *model.Problem {
	if !Refused(result.err, amqp091.AccessRefused) {
		return nil
	}
	user, vhost := p.cluster.Username, result.Queue.Vhost
	var names []string
	for _, id := range p.queues {
		if id.Vhost == vhost {
			names = append(names, id.Name)
		}
	}
	if p.cluster.UsesToken() {
		return probeScopes(result, names)
	}
	// Write is the least of the three: on a queue, it allows only binding it.
	add := rabbitmqctl.Permissions{Write: rabbitmqctl.ExactNames(names)}
	fix := "A probe needs a permission on its queue. To add write, which cannot read or delete messages, run: "
	if result.version.PassiveDeclareNeedsConfigure() {
		add = rabbitmqctl.Permissions{Configure: add.Write}
		fix = "On RabbitMQ " + result.version.String() + " a probe needs configure, which also allows deleting the queue. " +
			"Upgrade to a later patch release, or run: "
	}
	return problem.New(fix+rabbitmqctl.Grant(user, vhost, add),
		"user %q may not probe queue %q in vhost %q", user, result.Queue.Name, vhost)
}
