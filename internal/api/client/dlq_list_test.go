package client_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

func TestALongListOfDLQsComesInSmallPagesAndMissesNothing(t *testing.T) {
	const count = 1200
	fx := apitest.New()
	fx.Report.Inventory = &model.Inventory{}
	name := func(i int) string { return fmt.Sprintf("%s.%04d", strings.Repeat("q", 200), i) }
	for i := range count {
		fx.AddDLQ(fx.AddQueue(name(i), "payments"), name(i)+".dlq")
	}
	rig.Want(t, "a reply is under 300 KB", len(fx.Get(t, "/api/v1/dlq?limit=1000")) < 300<<10, true)
	listing := rig.Must(client.New(fx.Serve(t), "payments-secret").DLQs(t.Context(), "", ""))(t)
	rig.Want(t, "queues", len(listing.Queues), count)
	for i, q := range listing.Queues {
		rig.Want(t, "name", q.Name, name(i)+".dlq")
	}
}
