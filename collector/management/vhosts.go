package management

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology/rabbitmqctl"
)

// maxRechecks is how many vhosts that were empty or hidden before are checked again in one sweep.
const maxRechecks = 10

type vhostEntry struct {
	Name  string            `json:"name"`
	Nodes map[string]string `json:"cluster_state"`
	Stats messageStats      `json:"message_stats"`
}

// vhosts lists those that are watched.
func (c *Client) vhosts(ctx context.Context, overview Overview) ([]model.Vhost, error) {
	listed := 0
	req := request{path: "vhosts", query: "columns=name,cluster_state,message_stats"}
	decode := listOf(func(e vhostEntry) (model.Vhost, error) {
		listed++
		vhost := model.Vhost{Name: e.Name, Problem: e.downProblem()}
		switch {
		case e.Name == "" && e.Nodes == nil:
			return vhost, errSkip // It was deleted while the broker wrote the list.
		case e.Name == "":
			return vhost, missing("a vhost", "name")
		case !c.watches(e.Name):
			return vhost, errSkip
		case overview.hasCounters && !e.Stats.invalid:
			vhost.Dropped, vhost.Returned = model.Some(e.Stats.dropped), model.Some(e.Stats.returned)
			vhost.Delivered = model.Some(e.Stats.deliverGet)
		}
		return vhost, nil
	})
	vhosts, err := get(ctx, c, req, func(body io.Reader) ([]model.Vhost, error) {
		listed = 0 // An address that failed may have listed some.
		return decode(body)
	})
	if err == nil && listed == 0 && c.cluster.UsesToken() {
		return nil, noVhostForToken()
	}
	if err == nil && listed == 0 {
		user := c.cluster.Username
		fix := addMonitoringTag(user) + " && " + rabbitmqctl.GrantHiddenVhost(user, "/")
		err = problem.New(fix, "user %q can see no vhost", user)
	}
	return vhosts, err
}

// downProblem is nil unless the vhost is known to run on no node. If it runs
// on only some nodes, the queues on the others are listed as down.
func (e vhostEntry) downProblem() *model.Problem {
	for _, state := range e.Nodes {
		if state != "stopped" && state != "nodedown" {
			return nil
		}
	}
	if len(e.Nodes) == 0 {
		return nil
	}
	fix := "Read the broker's log for the cause, then run: rabbitmqctl restart_vhost -p " + display.ShellQuote(e.Name)
	return problem.New(fix, "vhost %q is not running on any node", e.Name)
}

// emptyVhost records why a listing had none of a vhost's queues.
type emptyVhost struct {
	// problem is nil if the vhost really is empty.
	problem *model.Problem
	checked time.Time
}

// afterFailure keeps the last result, if there is one. A vhost that was requested gets a
// new time, so that the others come first in the next sweep.
func (v emptyVhost) afterFailure(known bool, err error, requested bool) emptyVhost {
	if !known {
		v.problem = problem.From(err)
	}
	if requested {
		v.checked = time.Now()
	}
	return v
}

// checkEmptyVhosts lists by name each vhost that has no queue in the snapshot, because only
// then does the API tell a hidden vhost from an empty one. It also completes the snapshot's
// vhosts, and removes the queues of those that are down.
func (s sweep) checkEmptyVhosts(ctx context.Context) error {
	vhosts, empty := s.expectedVhosts()
	if slices.ContainsFunc(s.next.Vhosts, func(v model.Vhost) bool { return v.Problem != nil }) {
		inDownVhost := func(q model.Queue) bool { return vhosts[q.ID.Vhost].Problem != nil }
		s.next.Queues = slices.DeleteFunc(s.next.Queues, inDownVhost)
	}
	// Those that were never checked come first, then those that were checked longest ago.
	slices.SortFunc(empty, func(a, b string) int { return s.emptyVhosts[a].checked.Compare(s.emptyVhosts[b].checked) })
	results, rechecks := map[string]emptyVhost{}, 0
	// failed is the first check that failed. No other is made in this sweep.
	var failed error
	for _, name := range empty {
		result, known := s.emptyVhosts[name]
		if known {
			rechecks++
		}
		// A scoped client makes no listing of all vhosts, so it must list each one every time.
		if s.scoped || !known || rechecks <= maxRechecks {
			before := len(s.next.Queues)
			var cause *model.Problem
			err := failed
			if err == nil {
				cause, err = s.listVhost(ctx, name, known)
			}
			switch {
			case errors.Is(err, errSkip):
				delete(vhosts, name)
				continue
			case err != nil && s.scoped:
				return err
			case err != nil:
				result, failed = result.afterFailure(known, err, failed == nil), err
			case len(s.next.Queues) > before:
				continue
			case cause == nil && s.next.VhostsProblem != nil: // It may have stopped, which only the list of vhosts shows.
				result = result.afterFailure(known, s.next.VhostsProblem, true)
			default:
				result = emptyVhost{problem: cause, checked: time.Now()}
			}
		}
		results[name], vhosts[name].Problem = result, result.problem
	}
	s.emptyVhosts, s.next.Vhosts = results, nil
	for _, name := range slices.Sorted(maps.Keys(vhosts)) {
		s.next.Vhosts = append(s.next.Vhosts, *vhosts[name])
	}
	return nil
}

// listVhost adds one vhost's queues to the snapshot, or says why they cannot be seen.
// It returns errSkip for a vhost that has been deleted. known means that there is an earlier result to use instead.
func (s sweep) listVhost(ctx context.Context, name string, known bool) (*model.Problem, error) {
	before := len(s.next.Queues)
	req := request{path: joinPath("queues", name), optional: true}
	// A slow proxy delays every request, so this one also gets as long as the sweep has taken so far.
	switch took := time.Since(s.started); {
	case s.scoped:
	case known:
		req.timeout = optionalWait + took
	default:
		req.timeout = optionalTimeout + took
	}
	err := s.listQueues(ctx, req)
	exists := slices.ContainsFunc(s.next.Vhosts, func(v model.Vhost) bool { return v.Name == name })
	wrongVhost := slices.ContainsFunc(s.next.Queues[before:], func(q model.Queue) bool { return q.ID.Vhost != name })
	switch {
	case IsForbidden(err):
		return hiddenVhost(s.cluster, name), nil
	case wrongVhost, isNotFound(err) && exists && strings.Contains(name, "/"):
		s.next.Queues = s.next.Queues[:before]
		return slashDecoded(name), nil
	case isNotFound(err) && slices.Contains(s.namedVhosts, name):
		return problem.New("Correct its name in the config or in --vhost; to list the vhosts, run: rabbitmqctl list_vhosts",
			"vhost %q does not exist", name), nil
	case isNotFound(err) && failureOf(err).fromBroker:
		return nil, errSkip
	case failureOf(err).status == http.StatusInternalServerError:
		// A vhost that is being deleted answers like this for a moment. That must not fail the whole sweep.
		return problem.From(err), nil
	}
	return nil, err
}

// expectedVhosts returns every vhost that should be in the snapshot, and the names of those
// that run and have no queue in it.
func (s sweep) expectedVhosts() (vhosts map[string]*model.Vhost, empty []string) {
	vhosts = map[string]*model.Vhost{}
	// Without the monitoring tag, a hidden vhost is not listed, so the config and the last sweep are used too.
	for _, name := range s.namedVhosts {
		vhosts[name] = &model.Vhost{Name: name}
	}
	for _, vhost := range s.last.Vhosts {
		vhosts[vhost.Name] = &model.Vhost{Name: vhost.Name}
	}
	queues, hasQueues := s.next.Queues, map[string]bool{}
	for i := range queues {
		if name := queues[i].ID.Vhost; i == 0 || name != queues[i-1].ID.Vhost {
			vhosts[name], hasQueues[name] = &model.Vhost{Name: name}, true
		}
	}
	for _, vhost := range s.next.Vhosts {
		vhosts[vhost.Name] = &vhost
	}
	for name, vhost := range vhosts {
		if !hasQueues[name] && vhost.Problem == nil {
			empty = append(empty, name)
		}
	}
	return vhosts, empty
}
