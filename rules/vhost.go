package rules

import "github.com/thumper/thumper/model"

// vhost is what the window holds of one virtual host.
type vhost struct {
	w                 *Window
	name              string
	problem           *model.Problem
	dropped, returned tally
	// strictest is the contract with the lowest max_unroutable among its queues and the defaults.
	strictest *model.Contract
}

func (w *Window) observeVhosts(seen []model.Vhost) {
	before := w.vhosts
	w.vhosts = make(map[string]*vhost, len(seen))
	for _, each := range seen {
		v := before[each.Name]
		if v == nil {
			v = &vhost{w: w, name: each.Name}
		}
		v.problem, v.strictest = each.Problem, w.defaults
		v.dropped.observe(w.clock.now, each.Dropped)
		v.returned.observe(w.clock.now, each.Returned)
		w.vhosts[each.Name] = v
	}
	for _, q := range w.ordered {
		if limit := q.Contract.MaxUnroutable; limit.Known && !q.Subject.Drill() {
			if v := w.vhosts[q.ID.Vhost]; v != nil && limit.Value < v.strictest.MaxUnroutable.Or(limit.Value+1) {
				v.strictest = q.Contract
			}
		}
	}
}

// hidden reports whether the vhost's queues cannot be seen. "" stands for any vhost.
func (w *Window) hidden(name string) bool {
	if name != "" {
		return w.vhosts[name] != nil && w.vhosts[name].problem != nil
	}
	for _, v := range w.vhosts {
		if v.problem != nil {
			return true
		}
	}
	return false
}

func (v *vhost) subject() model.Subject { return v.w.subject(model.VhostSubject, v.name) }

func (v *vhost) finding(c *model.Contract, rule model.Rule) model.Finding {
	f := c.Finding(rule, v.subject())
	f.Vhost = v.name
	return f
}
