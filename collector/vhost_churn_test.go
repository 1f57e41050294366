package collector

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"testing"

	"github.com/thumper/thumper/test/rig"
)

func TestVhostsThatComeAndGoFailNoSource(t *testing.T) {
	t.Parallel()
	broker := rig.SharedBroker(t)
	cluster := broker.Cluster()
	cluster.Vhosts = append(cluster.Vhosts, "churn-*")
	churned := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < 60 && err == nil; i++ {
			name := fmt.Sprint("churn-", i)
			err = errors.Join(
				broker.Request(http.MethodPut, rig.Path("vhosts", name), "{}", nil),
				broker.Request(http.MethodPut, rig.Path("queues", name, "q"), `{"durable":true}`, nil),
				broker.Request(http.MethodDelete, rig.Path("vhosts", name), "", nil),
			)
		}
		churned <- err
	}()
	for len(churned) == 0 {
		for _, o := range rig.Must(New(cluster, slog.New(slog.DiscardHandler)))(t).Once(t.Context()) {
			if o.Problem != nil {
				t.Errorf("%s: %s", o.Source, o.Problem.Reason)
			}
		}
	}
	rig.Check(t, <-churned)
}
