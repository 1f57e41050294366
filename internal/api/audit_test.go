package api_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

func TestAuditFindingsWithOneCauseAreOneEntryForEachOwner(t *testing.T) {
	fx := apitest.New()
	for i := range 62 {
		name, owner := fmt.Sprintf("q%02d", i), "search"
		if i >= 60 {
			owner = "payments"
		}
		fx.AddAudit(fx.AddQueue(name, owner), model.NotReplicated)
		f := fx.Report.Audit[i]
		f.Cause, f.Fix, f.Command = "", "Synchronise it.", "sync "+name
	}
	list := func(query string) (entries []string) {
		var reply struct {
			Findings []struct {
				Owner, Command string
				Queues         []struct{ Name string }
				Count          int `json:"queue_count"`
			}
		}
		rig.Check(t, json.Unmarshal([]byte(fx.Get(t, "/api/v1/audit?"+query)), &reply))
		for _, f := range reply.Findings {
			entries = append(entries, fmt.Sprintf("%s %d/%d %.20s", f.Owner, len(f.Queues), f.Count, f.Command))
		}
		return entries
	}
	rig.Want(t, "all", fmt.Sprint(list("")), "[search 50/60 sync q00 && sync q01 payments 2/2 sync q60 && sync q61]")
	rig.Want(t, "one owner", fmt.Sprint(list("owner=payments")), "[payments 2/2 sync q60 && sync q61]")
	rig.Want(t, "one queue", fmt.Sprint(list("q=q07")), "[search 1/1 sync q07]")
	rig.WantText(t, fx.Get(t, "/api/v1/status"), `"audit_findings":2`)

	page := fx.Get(t, "/audit?owner=search")
	rig.WantText(t, page, ">60 queues</a>", ">q07</a> and 52 more", "sync q58 &amp;&amp; sync q59</pre>")
	apitest.WantNoText(t, page, "q60")
	rig.WantText(t, fx.Get(t, "/queue?name=q59"), "not-replicated", "<pre>sync q59</pre>")
}
