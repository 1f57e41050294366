package stack

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/thumper/thumper/test/rig"
)

// The tools user can read only dead letters, and write only to them and to the queues where they failed.
const (
	ownQueues  = `thumper\..*`
	shopDLQs   = `.*\.dlq|shipping\.labels\.failed|payments\.unrouted`
	workQueues = `payments\.(charge|receipts|refunds)|(emails|sms)\.send|shipping\.labels`
)

// Logins are made for each run, so that a demo that listens on a network has no known token.
type Logins struct {
	// Token is for all owners, and PaymentsToken only for that owner.
	Token, PaymentsToken string

	toolsUser, toolsPassword string
}

func newLogins() Logins {
	return Logins{rand.Text(), rand.Text(), "thumper-tools-" + strings.ToLower(rand.Text()[:6]), rand.Text()}
}

func (l Logins) loginVariables() []string {
	return []string{
		"API_TOKEN=" + l.Token, "PAYMENTS_API_TOKEN=" + l.PaymentsToken,
		"RABBITMQ_TOOLS_USERNAME=" + l.toolsUser, "RABBITMQ_TOOLS_PASSWORD=" + l.toolsPassword,
	}
}

func (s *Stack) addToolsUser(context.Context) error {
	put := func(path string, fields map[string]string) error {
		body, _ := json.Marshal(fields) // strings always encode
		return s.Broker.Request(http.MethodPut, path, string(body), nil)
	}
	anyOf := func(patterns ...string) string { return "^(" + strings.Join(patterns, "|") + ")$" }
	user := rig.Path("users", s.toolsUser)
	if err := put(user, map[string]string{"password": s.toolsPassword, "tags": "monitoring"}); err != nil {
		return err
	}
	return put(rig.Path("permissions", s.options.Vhost, s.toolsUser), map[string]string{
		"configure": anyOf(ownQueues), "write": anyOf(ownQueues, shopDLQs, workQueues), "read": anyOf(ownQueues, shopDLQs),
	})
}
