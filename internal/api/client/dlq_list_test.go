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

func TestAListOfDLQsFollowsTheCallerTheVhostAndTheNewestReport(t *testing.T) {
	fx := apitest.New()
	fx.Report.Inventory = &model.Inventory{}
	orders := fx.AddDLQ(fx.AddQueue("orders", "payments"), "orders.dlq")
	fx.AddDLQ(fx.AddQueue("emails", "search"), "emails.dlq")
	server := fx.Serve(t)
	names := func(token model.Secret, vhost string) string {
		var names []string
		for _, q := range rig.Must(client.New(server, token).DLQs(t.Context(), "", vhost))(t).Queues {
			names = append(names, q.Name)
		}
		return strings.Join(names, " ")
	}
	rig.Want(t, "all", names("", ""), "emails.dlq orders.dlq")
	rig.Want(t, "an owner's", names("payments-secret", ""), "orders.dlq")
	rig.Want(t, "in another vhost", names("payments-secret", "other"), "")
	rig.Want(t, "all again", names("", ""), "emails.dlq orders.dlq")

	next := *fx.Report
	next.Queues = []*model.QueueReport{orders}
	fx.Report = &next
	rig.Want(t, "after a sweep", names("", ""), "orders.dlq")
}

func TestAListOfDLQsNamesAWrongTokenOrVhost(t *testing.T) {
	fx := apitest.New()
	fx.Report.Inventory = &model.Inventory{}
	fx.AddDLQ(fx.AddQueue("orders", "payments"), "orders.dlq")
	server := fx.Serve(t)
	_, err := client.New(server, "revoked").DLQs(t.Context(), "", "")
	rig.WantText(t, fmt.Sprint(err), "the token is not one of those in the config")

	ofALoginProxy := model.Secret(strings.Repeat("x", 400))
	listing := rig.Must(client.New(server, ofALoginProxy).DLQs(t.Context(), "", "/"))(t)
	rig.Want(t, "queues and problems", [2]int{len(listing.Queues), len(listing.Unseen)}, [2]int{1, 0})

	listing = rig.Must(client.New(server, "").DLQs(t.Context(), "", "nope"))(t)
	rig.Want(t, "problems", len(listing.Unseen), 1)
	rig.WantText(t, listing.Unseen[0].Reason, `no queue in vhost "nope"`)
}
