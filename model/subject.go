package model

import (
	"cmp"
	"net/url"
	"strings"
)

// SubjectKind is what an incident can be about.
type SubjectKind string

// The kinds of subject.
const (
	QueueSubject   SubjectKind = "queue"
	NodeSubject    SubjectKind = "node"
	AppSubject     SubjectKind = "app"
	VhostSubject   SubjectKind = "vhost"
	ClusterSubject SubjectKind = "cluster"
	// ConfigSubject is the config file. It belongs to no cluster.
	ConfigSubject SubjectKind = "config"
)

// Subject is what one incident is about. Only a queue subject has a Vhost.
type Subject struct {
	Kind    SubjectKind `json:"kind"`
	Cluster string      `json:"cluster"`
	Vhost   string      `json:"vhost,omitempty"`
	Name    string      `json:"name"`
}

// Key is the same for the same subject in every process, and differs between subjects.
func (s Subject) Key() string {
	return string(s.Kind) + "/" + url.PathEscape(s.Cluster) + "/" + url.PathEscape(s.Vhost) + "/" + url.PathEscape(s.Name)
}

// Compare orders subjects.
func (s Subject) Compare(other Subject) int {
	return cmp.Or(strings.Compare(s.Cluster, other.Cluster), cmp.Compare(s.Kind, other.Kind),
		strings.Compare(s.Vhost, other.Vhost), strings.Compare(s.Name, other.Name))
}
