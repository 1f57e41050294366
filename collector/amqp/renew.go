package amqp

import (
	"context"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector/token"
	"github.com/thumper/thumper/model"
)

// tokenCheckPeriod is how often a connection looks for a renewed token.
const tokenCheckPeriod = 500 * time.Millisecond

// updateSecrets sends each renewed token to the broker, so that the connection keeps its
// permissions after the token that it was opened with has expired. It returns when the connection is closed.
func updateSecrets(connection *amqp091.Connection, tokens *token.Source, sent model.Secret) {
	for range time.Tick(tokenCheckPeriod) {
		if connection.IsClosed() {
			return
		}
		// The management client reports a failure to get a token.
		current, failure := tokens.Token(context.Background())
		if failure != nil || current == sent {
			continue
		}
		sent = current
		// The reply can wait behind deliveries, and that must not delay the next token.
		// A broker that refuses the token closes the connection, which its user sees.
		go func() { _ = connection.UpdateSecret(current.Reveal(), "token renewed") }()
	}
}
