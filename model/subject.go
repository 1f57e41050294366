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
	escape := url.PathEscape
	return string(s.Kind) + "/" + escape(s.Cluster) + "/" + escape(s.Vhost) + "/" + escape(s.Name)
}

// ParseSubjectKey returns the subject that has this key.
func ParseSubjectKey(key string) (Subject, bool) {
	var segments [4]string
	for i, segment := range strings.SplitN(key, "/", len(segments)) {
		segments[i], _ = url.PathUnescape(segment) // a bad one fails the comparison below
	}
	s := Subject{Kind: SubjectKind(segments[0]), Cluster: segments[1], Vhost: segments[2], Name: segments[3]}
	if s.Key() != key {
		return Subject{}, false
	}
	return s, true
}

// Compare orders subjects.
func (s Subject) Compare(other Subject) int {
	return cmp.Or(strings.Compare(s.Cluster, other.Cluster), cmp.Compare(s.Kind, other.Kind),
		strings.Compare(s.Vhost, other.Vhost), strings.Compare(s.Name, other.Name))
}

// The names of Thumper's own objects on a broker start with OwnPrefix. Of these, only a drill's objects are judged.
const (
	OwnPrefix   = "thumper."
	TapPrefix   = OwnPrefix + "tap."
	DrillPrefix = OwnPrefix + "drill."
)

// Drill reports whether the subject belongs to a drill.
func (s Subject) Drill() bool {
	return s.Kind == QueueSubject && strings.HasPrefix(s.Name, DrillPrefix)
}
