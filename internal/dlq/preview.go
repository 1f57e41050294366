package dlq

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/internal/broker"
)

const (
	// MaxPreviewed is the most messages that one preview covers.
	MaxPreviewed = 1_000_000
	// PreviewLifetime is how long a preview can be confirmed.
	PreviewLifetime = 15 * time.Minute
	hashSize        = 8
)

// The errors of a confirmation.
var (
	ErrConfirmed = errors.New("this preview has already been confirmed, so nothing more was done")
	ErrExpired   = errors.New("this preview is more than 15 minutes old, so nothing was done; make a new one")
)

var previewID = regexp.MustCompile(`^[a-z0-9]{8,32}$`)

// Preview identifies the messages that a dry run would act on. A run that confirms it acts on no others, and only
// once. It only narrows a run, so its holder needs no trust, and any replica can take it.
type Preview struct {
	ID string    `json:"id"`
	At time.Time `json:"at"`
	// For is a hash of the queue, the owner and the action.
	For string `json:"for"`
	// Hashes has a hash of each message, and of what would be done with it.
	Hashes []byte `json:"hashes"`
	// Bytes is the size of the copy that a discard would save.
	Bytes int64 `json:"bytes,omitempty"`
}

// previewed is a run's part in a preview: it makes one, or confirms one.
type previewed struct {
	made *Preview
	// left counts, by hash, the messages that a confirmation may still act on.
	left map[[hashSize]byte]int32
}

// startPreview needs the lock.
func (s *session) startPreview() error {
	parts := fmt.Appendf(nil, "%q", []string{s.ID.Vhost, s.ID.Name, s.Owner, s.action})
	purpose := fmt.Sprintf("%.8x", sha256.Sum256(parts))
	if s.MakePreview {
		s.made = &Preview{ID: broker.NewRunID() + broker.NewRunID(), At: time.Now().UTC(), For: purpose}
		s.Limit = min(cmp.Or(s.Limit, MaxPreviewed), MaxPreviewed)
	}
	p := s.Confirms
	switch {
	case p == nil:
		return nil
	case !previewID.MatchString(p.ID) || len(p.Hashes) == 0 || len(p.Hashes)%hashSize != 0:
		return errors.New("the preview is damaged, or has no message")
	case p.For != purpose:
		return &Refusal{
			Action: "confirm the preview", Reason: "it was made for another queue, owner, action or target",
			Remedy: Remedy{Fix: "Send the same request as for the dry run"},
		}
	case time.Since(p.At) > PreviewLifetime:
		return ErrExpired
	}
	count := len(p.Hashes) / hashSize
	s.left, s.Limit = map[[hashSize]byte]int32{}, min(cmp.Or(s.Limit, count), count)
	for i := 0; i < len(p.Hashes); i += hashSize {
		s.left[[hashSize]byte(p.Hashes[i:])]++
	}
	// The marker is on the broker, so it also stops another replica, or this one after a restart.
	marker := s.prefix + ".confirmed." + p.ID
	if _, err := s.control.LiveCounts(marker); err == nil {
		return ErrConfirmed
	} else if !amqp.Refused(err, amqp091.NotFound) {
		return err
	}
	return s.control.DeclareExpiring(marker, 2*PreviewLifetime)
}

// hashOf leaves out what changes when a message is read. action is the verb, with its target.
func hashOf(m *Message, o Origin, action string) [hashSize]byte {
	sum := sha256.New()
	for _, text := range []string{action, m.MessageId, m.CorrelationId, o.Queue, o.RoutingKey, o.Reason, o.Error} {
		sum.Write(append(binary.AppendUvarint(nil, uint64(len(text))), text...))
	}
	sum.Write(binary.AppendVarint(binary.AppendVarint(nil, o.FailedAt.Unix()), m.Replays()))
	sum.Write(m.Body)
	return [hashSize]byte(sum.Sum(nil))
}

// takeFromPreview reports whether the run may act on the message. If so, its entry is used up.
func (p *previewed) takeFromPreview(m *Message, o Origin, action string) bool {
	if p.left == nil {
		return true
	}
	hash := hashOf(m, o, action)
	if p.left[hash] == 0 {
		return false
	}
	p.left[hash]--
	return true
}

func (p *previewed) addToPreview(m *Message, o Origin, action string) {
	if p.made != nil {
		hash := hashOf(m, o, action)
		p.made.Hashes = append(p.made.Hashes, hash[:]...)
	}
}

// preview is nil if the dry run would do nothing.
func (p *previewed) preview() *Preview {
	if p.made == nil || len(p.made.Hashes) == 0 {
		return nil
	}
	return p.made
}
