package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

const (
	chargeKey   = "queue/prod/%2F/pay.charge"
	goodSilence = `{"queues": ["pay.*"], "for": "2h", "reason": "replay"}`
)

func bearer(token string) []string { return []string{"Authorization", "Bearer " + token} }

func TestEveryChangeNeedsAConfiguredToken(t *testing.T) {
	changes := [][3]string{
		{"POST", "silences", goodSilence},
		{"DELETE", "silences/old", ""},
		{"POST", "acknowledge", `{"subject": "` + chargeKey + `"}`},
	}
	for name, c := range map[string]struct {
		headers []string
		off     bool
		status  int
	}{
		"no token":                  {status: 401},
		"an empty token":            {headers: bearer(""), status: 401},
		"a wrong token":             {headers: bearer("admin-secre"), status: 401},
		"a token as basic auth":     {headers: []string{"Authorization", "Basic admin-secret"}, status: 401},
		"none configured":           {headers: bearer("admin-secret"), off: true, status: 403},
		"none configured, or sent":  {off: true, status: 403},
		"a bearer token":            {headers: bearer("admin-secret")},
		"a token beside basic auth": {headers: []string{"Authorization", "Basic dTpw", "X-Thumper-Token", "admin-secret"}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, change := range changes {
				fx := apitest.Shop()
				fx.Notifier.Silences = []model.Silence{{ID: "old"}}
				if c.off {
					fx.Conf.APIToken, fx.Conf.Routing.Owners = "", []model.Owner{{Name: "payments"}}
				}
				reply := fx.Call(change[0], "/api/v1/"+change[1], change[2], c.headers...)
				changed := len(fx.Notifier.Silences) != 1 || len(fx.Acks) > 0
				if changed != (c.status == 0) || !changed && reply.Code != c.status {
					t.Errorf("%s: changed %v, with %d %s", change[1], changed, reply.Code, reply.Body)
				}
			}
		})
	}
}

func TestSilenceIsStoredAsRequested(t *testing.T) {
	fx := apitest.Shop()
	added, err := client.New(fx.Serve(t), "admin-secret").Silence(t.Context(), wire.SilenceRequest{
		Queues: []string{"pay.*"}, Rules: []string{"backlog"}, For: "1d", Reason: " replay\n", By: "on-call",
	})
	want := wire.SilenceReply{Matches: 1, Silence: model.Silence{
		ID: "s1", Selector: model.Selector{Queues: model.Globs{"pay.*"}, Rules: []model.Rule{model.Backlog}},
		Reason: "replay", By: "on-call", Starts: apitest.Noon, Ends: apitest.Noon.Add(24 * time.Hour),
	}}
	if diff := cmp.Diff(want, added); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func TestABodyMayStartWithAByteOrderMark(t *testing.T) {
	fx := apitest.Shop()
	body := "\ufeff" + `{"queues": ["café"], "for": "1h", "reason": "r"}`
	reply := fx.Call("POST", "/api/v1/silences", body, bearer("admin-secret")...)
	rig.WantText(t, reply.Body.String(), `"queues":["café"]`)
}

func TestInvalidSilenceIsRejectedWithTheReason(t *testing.T) {
	const rest = `"for": "1h", "reason": "r"}`
	for body, message := range map[string]string{
		`{` + rest:                                                           "say what to silence",
		`{"queues": [""], ` + rest:                                           "is empty",
		`{"queue": ["a"], ` + rest:                                           `unknown field \"queue\"`,
		`{"queues": "a", ` + rest:                                            "queues cannot be a JSON string",
		`{"owners": ["paymnets"], ` + rest:                                   "use one of: payments",
		`{"rules": ["lag"], ` + rest:                                         "unknown rule",
		`{"cluster": ["test*"], ` + rest:                                     "unknown cluster",
		`{"subject": "queue/x", ` + rest:                                     "no incident",
		`{"queues": ["a"], ` + rest + `{}`:                                   "more data after",
		"{\"queues\": [\"caf\xe9\"], " + rest:                                "not UTF-8",
		`{"queues": ["a"], "for": "1h", "reason": " "}`:                      "needs a reason",
		`{"queues": ["a"], "reason": "r"}`:                                   "needs one expiry",
		`{"queues": ["a"], "ends": "2031-01-01T00:00:00Z", ` + rest:          "needs one expiry",
		`{"queues": ["a"], "for": "30", "reason": "r"}`:                      "not a duration",
		`{"queues": ["a"], "for": "0s", "reason": "r"}`:                      "must end after",
		`{"queues": ["a"], "ends": "2020-01-01T00:00:00Z", "reason": "r"}`:   "in the future",
		`{"queues": [` + strings.Repeat(`"a",`, 20) + `"a"], ` + rest:        "at most 20",
		`{"queues": ["` + strings.Repeat("a", 20_000) + `"], ` + rest:        "larger than 16384 bytes",
		`{"queues": ["a"], "by": "` + strings.Repeat("a", 101) + `",` + rest: "by is longer",
		`queue=a`: "not the JSON object",
	} {
		fx := apitest.Shop()
		reply := fx.Call("POST", "/api/v1/silences", body, bearer("admin-secret")...)
		if reply.Code/100 != 4 || len(fx.Notifier.Silences) > 0 {
			t.Errorf("%.80s: got %d and %v", body, reply.Code, fx.Notifier.Silences)
		}
		rig.WantText(t, reply.Body.String(), message)
	}
}

func TestOwnerTokenChangesOnlyWhatBelongsToTheOwner(t *testing.T) {
	fx := apitest.Shop()
	fx.Notifier.Silences = []model.Silence{
		{ID: "theirs", Selector: model.Selector{Owners: []string{"payments"}}},
		{ID: "shared", Selector: model.Selector{Owners: []string{"payments", "search"}}},
		{ID: "anyones", Selector: model.Selector{Rules: []model.Rule{model.Wait}}},
		{ID: "button", Selector: model.Selector{Subject: chargeKey}},
	}
	for _, c := range []struct {
		owner, method, path, body string
		want                      int
	}{
		{"search", "POST", "silences", `{"for": "1h", "reason": "r"}`, 400},
		{"search", "POST", "acknowledge", `{"subject": "` + chargeKey + `"}`, 403},
		{"payments", "POST", "acknowledge", `{"subject": "` + chargeKey + `"}`, 204},
		{"search", "POST", "silences", `{"owners": ["search", "payments"], "for": "1h", "reason": "r"}`, 403},
		{"search", "POST", "silences", `{"subject": "` + chargeKey + `", "for": "1h", "reason": "r"}`, 403},
		{"search", "POST", "silences", `{"queues": ["*"], "for": "1h", "reason": "r"}`, 200},
		{"search", "DELETE", "silences/theirs", "", 403},
		{"search", "DELETE", "silences/shared", "", 403},
		{"search", "DELETE", "silences/anyones", "", 403},
		{"search", "DELETE", "silences/button", "", 403},
		{"payments", "DELETE", "silences/button", "", 204},
		{"payments", "DELETE", "silences/theirs", "", 204},
		{"payments", "DELETE", "silences/theirs", "", 404},
	} {
		if reply := fx.Call(c.method, "/api/v1/"+c.path, c.body, bearer(c.owner+"-secret")...); reply.Code != c.want {
			t.Errorf("%+v: got %d %s", c, reply.Code, reply.Body)
		}
	}
	if !slices.Equal(fx.Acks, []string{chargeKey + " for payments by payments"}) {
		t.Errorf("acknowledged: %v", fx.Acks)
	}
	all, ofPayments, ofSearch := fx.Notifier.Silences, &fx.Open[0].Findings[0].Finding, &fx.Open[1].Findings[0].Finding
	if len(all) != 3 || all[2].Match(ofPayments) || !all[2].Match(ofSearch) {
		t.Errorf("search's silence of every queue must cover search alone: %+v", all)
	}
}

func TestEachOwnerAcknowledgesAndSilencesAlone(t *testing.T) {
	const cause = "queue/prod/%2F/stray"
	for _, c := range []struct {
		token, named string
		// want is the owner that the notifier is given, or the status of the refusal.
		want    string
		matches int
	}{
		{"admin", "", "all", 1},
		{"admin", "platform", "platform", 1},
		{"admin", "payments", "payments", 1},
		{"payments", "", "payments", 1},
		{"payments", "payments", "payments", 1},
		{"payments", "platform", "403", 0},
		{"search", "", "403", 0},
		{"admin", "search", "400", 0},
		{"admin", "paymnets", "400", 0},
	} {
		fx, token := apitest.FoldedShop(), bearer(c.token+"-secret")
		owners := strings.Fields(c.named)
		request := wire.SilenceRequest{Subject: cause, Owners: owners, For: "1h", Reason: "r"}
		silenced := fx.Call("POST", "/api/v1/silences", string(rig.Must(json.Marshal(request))(t)), token...)
		body := fmt.Sprintf(`{"subject": %q, "owner": %q, "by": "ana"}`, cause, c.named)
		acknowledged := fx.Call("POST", "/api/v1/acknowledge", body, token...)
		if c.matches == 0 {
			got := fmt.Sprint(acknowledged.Code, silenced.Code, len(fx.Acks)+len(fx.Notifier.Silences))
			rig.Want(t, fmt.Sprint(c), got, c.want+" "+c.want+" 0")
			continue
		}
		rig.Want(t, fmt.Sprint(c), fmt.Sprint(fx.Acks), "["+cause+" for "+c.want+" by ana]")
		rig.Want(t, fmt.Sprint(c), strings.Join(fx.Notifier.Silences[0].Owners, ","), strings.TrimPrefix(c.want, "all"))
		rig.WantText(t, silenced.Body.String(), fmt.Sprintf(`"matches":%d`, c.matches))
	}
}

func TestAnAcknowledgementIsShownWithItsOwner(t *testing.T) {
	fx := apitest.FoldedShop()
	shared, cause, ended := &fx.Open[1], &fx.Open[2], fx.Open[2].Findings[0]
	ended.Ended = apitest.Noon
	shared.Owners = []string{"payments", "platform", "search"}
	shared.Findings = append(shared.Findings, fx.Open[0].Findings[0], ended)
	rig.Check(t, fx.Acknowledge(shared.Subject.Key(), "search", "ana", ""))
	rig.Check(t, fx.Acknowledge(cause.Subject.Key(), "", "bo", ""))
	summary := rig.Must(client.New(fx.Serve(t), "").Summary(t.Context(), ""))(t)
	for _, text := range []string{summary.Text(), fx.Call("GET", "/incidents", "").Body.String()} {
		rig.WantText(t, text, "Acknowledged for search by", "Not acknowledged for payments", "Acknowledged for platform by")
		apitest.WantNoText(t, text, "Acknowledged by", "for payments, platform")
		rig.Want(t, "incidents that name missing owners", strings.Count(text, "Not acknowledged"), 1)
	}
}

func FuzzSilence(f *testing.F) {
	const ofIncident = `{"subject":"` + chargeKey + `","ends":"2031-01-01T00:00:00+02:00","reason":"r"}`
	for _, seed := range []string{goodSilence, ofIncident, `null`, `{"owners":["search"]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		fx := apitest.Shop()
		reply := fx.Call("POST", "/api/v1/silences", body, bearer("payments-secret")...)
		if reply.Code >= http.StatusInternalServerError {
			t.Errorf("%d %s", reply.Code, reply.Body)
		}
		for _, s := range fx.Notifier.Silences {
			if !slices.Equal(slices.Compact(s.Owners), []string{"payments"}) || s.Reason == "" || !s.Ends.After(apitest.Noon) {
				t.Errorf("accepted %+v", s)
			}
		}
	})
}
