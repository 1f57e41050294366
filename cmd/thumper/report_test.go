package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

func TestReportCommand(t *testing.T) {
	fx, id := apitest.PastShop(t, apitest.AwkwardName)
	server := fx.Serve(t)
	run := func(args string) string {
		var out strings.Builder
		root := rootCommand()
		root.SetOut(&out)
		root.SetArgs(strings.Fields("report --server " + server + " " + args))
		if err := root.ExecuteContext(t.Context()); err != nil {
			return fmt.Sprint("error: ", err)
		}
		return out.String()
	}
	for args, start := range map[string]string{
		"": "Report\nFrom 2030-02-22 12:00", "--owner search -o markdown": "# Report for `search`",
		"--incident " + id: "# Incident: `", "--output text --incident " + id: "Incident: <script>",
		"--since 1d --until 2d": "error: since (", "--incident ../status": `error: "../status" is not`,
		"--incident " + fx.Open[0].ID:     "error: the history has no such incident",
		"--owner search --incident " + id: "error: if any flags", "-o html": "error: invalid argument",
	} {
		got := run(args)
		apitest.WantNoText(t, got, "\x1b", "\u202e")
		if !strings.HasPrefix(got, start) {
			t.Errorf("report %s does not start with %q:\n%s", args, start, got)
		}
	}
	var report history.Report
	var timeline history.Timeline
	rig.Check(t, json.Unmarshal([]byte(run("-o json")), &report))
	rig.Check(t, json.Unmarshal([]byte(run("-o json --incident "+id)), &timeline))
	rig.Want(t, "report", cmp.Diff(apitest.GetJSON[history.Report](t, fx, "report"), report), "")
	rig.Want(t, "timeline", cmp.Diff(apitest.GetJSON[history.Timeline](t, fx, "history/"+id), timeline), "")
}
