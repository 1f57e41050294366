package collector

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	prob "github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// mostRechecks is how many vhosts that were empty or hidden before are asked about again in one sweep.
const mostRechecks = 10

type vhostEntry struct {
	Name  string                   `json:"name"`
	Nodes field[map[string]string] `json:"cluster_state"`
	Stats field[messageStats]      `json:"message_stats"`
}

// UnmarshalJSONFrom also reads [], which 3.10 writes for a vhost that has just been deleted.
func (e *vhostEntry) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() == '[' {
		return json.UnmarshalDecode(in, &[0]struct{}{})
	}
	type fields vhostEntry
	return json.UnmarshalDecode(in, (*fields)(e))
}

// vhosts lists the watched ones. counted says that a missing counter has not moved yet.
func (a *api) vhosts(ctx context.Context, counted bool) ([]model.Vhost, error) {
	listed := 0
	req := request{path: "vhosts", query: "columns=name,cluster_state,message_stats"}
	vhosts, err := getList(ctx, a, req, func(e vhostEntry) (model.Vhost, error) {
		listed++
		vhost := model.Vhost{Name: e.Name, Problem: e.downProblem()}
		switch {
		case e.Name == "" && e.Nodes.value == nil:
			return vhost, errSkip // it was deleted while the broker wrote the list
		case e.Name == "":
			return vhost, lacks("a vhost", "name")
		case !a.watches(e.Name):
			return vhost, errSkip
		case counted && !e.Stats.odd:
			vhost.Dropped, vhost.Returned = e.Stats.value.Dropped.orZero(), e.Stats.value.Returned.orZero()
		}
		return vhost, nil
	})
	if err == nil && listed == 0 {
		user := a.cluster.Username
		err = &model.Problem{
			Reason: fmt.Sprintf("user %q can see no vhost", user),
			Fix:    "Run: rabbitmqctl set_user_tags " + display.ShellQuote(user) + " monitoring && " + prob.Grant(user, "/", "^$", "^$", "^$"),
		}
	}
	return vhosts, err
}

// downProblem is nil unless the vhost is known to run nowhere. Where it runs
// on some nodes only, the queues on the others say that they are down.
func (e vhostEntry) downProblem() *model.Problem {
	for _, state := range e.Nodes.value {
		if state != "stopped" && state != "nodedown" {
			return nil
		}
	}
	if len(e.Nodes.value) == 0 {
		return nil
	}
	return &model.Problem{
		Reason: fmt.Sprintf("vhost %q is not running on any node", e.Name),
		Fix:    "Read the broker's log for the cause, then run: rabbitmqctl restart_vhost -p " + display.ShellQuote(e.Name),
	}
}

// quietVhost is the answer to why a listing showed none of a vhost's queues.
type quietVhost struct {
	// problem is nil if it is simply empty.
	problem *model.Problem
	asked   time.Time
}

// lookInto asks about each vhost of which the snapshot has no queue. The API
// answers for a hidden vhost as for an empty one, unless it is asked by name.
// scoped means that there was no listing of all vhosts, so each must be asked.
func (s *sweeper) lookInto(ctx context.Context, snapshot *model.Snapshot, scoped bool) error {
	vhosts, silent := s.candidates(snapshot)
	// Those never asked come first, then those asked longest ago.
	slices.SortStableFunc(silent, func(a, b string) int { return s.quiet[a].asked.Compare(s.quiet[b].asked) })
	quiet, rechecks := map[string]quietVhost{}, 0
	for _, name := range silent {
		answer, known := s.quiet[name]
		if known {
			rechecks++
		}
		if scoped || !known || rechecks <= mostRechecks {
			before := len(snapshot.Queues)
			problem, err := s.ask(ctx, snapshot, name)
			switch {
			case errors.Is(err, errSkip):
				delete(vhosts, name)
				continue
			case err != nil:
				return err
			case len(snapshot.Queues) > before:
				continue
			}
			answer = quietVhost{problem: problem, asked: time.Now()}
		}
		quiet[name] = answer
		vhosts[name].Problem = answer.problem
	}
	s.quiet = quiet

	snapshot.Vhosts = snapshot.Vhosts[:0:0]
	for _, name := range slices.Sorted(maps.Keys(vhosts)) {
		snapshot.Vhosts = append(snapshot.Vhosts, *vhosts[name])
	}
	return nil
}

// ask adds one vhost's queues to the snapshot, or says why they cannot be seen.
// It returns errSkip for a vhost that has been deleted.
func (s *sweeper) ask(ctx context.Context, snapshot *model.Snapshot, name string) (*model.Problem, error) {
	before := len(snapshot.Queues)
	err := s.list(ctx, snapshot, request{path: route("queues", name), optional: true})
	named, _ := s.api.namedVhosts()
	listed := func(v model.Vhost) bool { return v.Name == name }
	switch {
	case forbidden(err):
		return hiddenVhost(s.api.cluster.Username, name), nil
	case slices.ContainsFunc(snapshot.Queues[before:], func(q model.Queue) bool { return q.ID.Vhost != name }),
		absent(err) && strings.Contains(name, "/") && slices.ContainsFunc(snapshot.Vhosts, listed):
		snapshot.Queues = snapshot.Queues[:before]
		return mangledPath(name), nil
	case absent(err) && slices.Contains(named, name):
		return missingVhost(name), nil
	case absent(err) && failureOf(err).fromBroker:
		return nil, errSkip
	case failureOf(err).status == http.StatusInternalServerError:
		// One that is being deleted answers so for a moment, which is no reason to lose sight of the others.
		snapshot.Queues = snapshot.Queues[:before]
		return &failureOf(err).Problem, nil
	}
	return nil, err
}

// candidates returns every vhost that should be in the snapshot, and the names
// of those that run and showed no queue. It drops the queues of those that are down.
func (s *sweeper) candidates(snapshot *model.Snapshot) (vhosts map[string]*model.Vhost, silent []string) {
	vhosts = map[string]*model.Vhost{}
	anyDown := false
	for i, vhost := range snapshot.Vhosts {
		vhosts[vhost.Name] = &snapshot.Vhosts[i]
		anyDown = anyDown || vhost.Problem != nil
	}
	add := func(name string) {
		if vhosts[name] == nil {
			vhosts[name] = &model.Vhost{Name: name}
		}
	}
	// Without the monitoring tag, a vhost that is hidden is not even listed.
	named, _ := s.api.namedVhosts()
	for _, name := range named {
		add(name)
	}
	for _, vhost := range s.last.Vhosts {
		add(vhost.Name)
	}
	shown := map[string]bool{}
	for i := range snapshot.Queues {
		if name := snapshot.Queues[i].ID.Vhost; i == 0 || name != snapshot.Queues[i-1].ID.Vhost {
			shown[name] = true
			add(name)
		}
	}
	if anyDown {
		snapshot.Queues = slices.DeleteFunc(snapshot.Queues, func(q model.Queue) bool { return vhosts[q.ID.Vhost].Problem != nil })
	}
	for name, vhost := range vhosts {
		if !shown[name] && vhost.Problem == nil {
			silent = append(silent, name)
		}
	}
	return vhosts, silent
}

func mangledPath(vhost string) *model.Problem {
	return &model.Problem{
		Reason: fmt.Sprintf("vhost %q cannot be asked for by name, most likely because a proxy turns %%2F into /", vhost),
		Fix:    "Have the proxy pass paths on unchanged (nginx: no path after proxy_pass; Apache: AllowEncodedSlashes NoDecode and nocanon)",
	}
}

func missingVhost(name string) *model.Problem {
	return &model.Problem{
		Reason: fmt.Sprintf("the config names vhost %q, which does not exist", name),
		Fix:    "Correct the cluster's vhosts; to list them, run: rabbitmqctl list_vhosts",
	}
}
