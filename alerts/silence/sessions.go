package silence

import (
	"net/url"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/model"
)

const (
	// A session's record is kept here because, like a silence, it can be written by any replica.
	sessionPrefix = KeyPrefix + "signed-out/" // owner, ID
	// maxSignedOut limits the records of one owner.
	maxSignedOut = 1000
)

// sessionKey returns the key of a signed-out session. The record without
// an ID stands for all the owner's sessions that expire no later than it does.
func sessionKey(owner, id string) string { return sessionPrefix + url.PathEscape(owner) + "/" + id }

// SignOut remembers that a session has ended, until it expires. Past
// maxSignedOut, it also ends the owner's other sessions that are as old.
func (st *Store) SignOut(s model.Session) {
	var keys []string
	latest := s.Expires
	for key, other := range st.signedOut {
		if other.Owner == s.Owner {
			keys, latest = append(keys, key), clock.Later(latest, other.Expires)
		}
	}
	if len(keys) >= maxSignedOut {
		for _, key := range keys {
			st.remove(key)
		}
		s.ID, s.Expires = "", latest
	}
	key := sessionKey(s.Owner, s.ID)
	st.signedOut[key], st.unsaved[key], st.outdated = &s, s, true
}

func (st *Store) pruneSessions(now time.Time) {
	for key, s := range st.signedOut {
		if now.Sub(s.Expires) >= keepEnded { // the clocks of replicas can differ
			st.remove(key)
		}
	}
}

// SignedOut reports whether the session has been ended by signing out.
func (sn *Snapshot) SignedOut(s model.Session) bool {
	all := sn.signedOut[sessionKey(s.Owner, "")]
	return sn.signedOut[sessionKey(s.Owner, s.ID)] != nil || all != nil && !s.Expires.After(all.Expires)
}
