package display

import (
	"strings"
	"testing"

	"github.com/thumper/thumper/model"
)

func TestEachKindOfSubjectHasATitleAndAPage(t *testing.T) {
	const ordersPath = "queue?cluster=main&name=orders&vhost="
	for _, c := range []struct {
		kind                 model.SubjectKind
		cluster, vhost, name string
		title, path          string
	}{
		{model.QueueSubject, "main", "/", "orders", "orders on main", ordersPath + "%2F"},
		{model.QueueSubject, "main", "shop", "orders", "orders in vhost shop on main", ordersPath + "shop"},
		{model.NodeSubject, "main", "", "rabbit@a", "node rabbit@a on main", "nodes"},
		{model.ClusterSubject, "main", "", "", "cluster main", "sources"},
		{model.ConfigSubject, "", "", "thumper.yml", "config thumper.yml", "sources"},
	} {
		s := model.Subject{Kind: c.kind, Cluster: c.cluster, Vhost: c.vhost, Name: c.name}
		if got := SubjectTitle(s, true); got != c.title {
			t.Errorf("the title of %v is %q, want %q", s, got, c.title)
		}
		if got := SubjectPath(s); got != c.path {
			t.Errorf("the path of %v is %q, want %q", s, got, c.path)
		}
		want := "https://t/" + strings.TrimSuffix(c.path, "sources")
		if got := PageURL(model.Links{External: "https://t"}, s); got != want {
			t.Errorf("the URL of %v is %q, want %q", s, got, want)
		}
	}
}
