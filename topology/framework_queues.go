package topology

import (
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology/frameworks"
)

// recognizeFrameworks marks the queues that belong to a framework, and gives its failure and delay queues their roles.
func (v *vhost) recognizeFrameworks() {
	watched := make([]*model.Profile, 0, len(v.queues))
	for _, q := range v.queues {
		if q.watched {
			watched = append(watched, &q.Profile)
		}
	}
	view := &frameworkView{v: v}
	for _, m := range frameworks.Recognize(view, watched) {
		q := v.byName[m.Queue.ID.Name]
		q.frameworkRole, q.routedByCC, q.base = m.Role, m.RoutedByCC, nil
		if view.Queue(m.WorkQueue) != nil {
			q.base = v.byName[m.WorkQueue]
		}
	}
}

// frameworkView is a vhost as a frameworks.Vhost.
type frameworkView struct {
	v *vhost
	// sources is built on first use.
	sources map[string][]string
}

func (f *frameworkView) Queue(name string) *model.Profile {
	if q := f.v.byName[name]; q != nil && q.watched {
		return &q.Profile
	}
	return nil
}

func (f *frameworkView) ExchangeType(name string) string {
	if x := f.v.exchanges[name]; x != nil {
		return x.Type
	}
	return ""
}

func (f *frameworkView) SourcesOf(exchange string) []string {
	if f.sources == nil {
		f.sources = map[string][]string{}
		for name, x := range f.v.exchanges {
			for _, e := range x.edges {
				if e.exchange != nil {
					f.sources[e.Destination] = append(f.sources[e.Destination], name)
				}
			}
		}
	}
	return f.sources[exchange]
}
