package silence

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/thumper/thumper/model"
)

const (
	maxValues       = 20
	maxReasonLength = 500
	maxAuthorLength = 100
	maxKiB          = 16
	maxDuration     = 366 * day
	day             = 24 * time.Hour
)

// The errors of requests about silences and acknowledgements.
var (
	ErrNotFound = errors.New("not found")
	ErrInvalid  = errors.New("invalid")
)

// Validate returns an ErrInvalid that says what is wrong with a requested silence, or nil.
// It does not check that the owners, clusters or subject exist. A zero Starts means now.
func Validate(now time.Time, s model.Silence) error { return validate(now, s, maxValues) }

func validate(now time.Time, s model.Silence, valueLimit int) error {
	globs := slices.Concat(s.Cluster, s.Vhost, s.Queues)
	values := len(globs) + len(s.Owners) + len(s.Rules)
	text, err := json.Marshal(s)
	switch {
	case values == 0 && s.Subject == "":
		return invalid(`say what to silence: an owner, a queue, a rule, a cluster, a vhost or a subject; ` +
			`the cluster "*" silences everything`)
	case slices.Contains(globs, "") || slices.Contains(s.Owners, ""):
		return invalid("an owner, queue, cluster or vhost is empty")
	case values > valueLimit:
		return invalid("it takes at most %d owners, queues, rules, clusters and vhosts in all; use a glob", maxValues)
	case strings.TrimSpace(s.Reason) == "":
		return invalid("it needs a reason, so that others know why there are no alerts")
	case utf8.RuneCountInString(s.Reason) > maxReasonLength:
		return invalid("the reason is longer than %d characters", maxReasonLength)
	case !s.Ends.After(s.Starts) || !s.Ends.After(now):
		return invalid("it must end after it starts, and in the future")
	case s.Ends.Sub(now) > maxDuration:
		return invalid("it must end within a year; to turn a rule off permanently, use disable in the contract")
	case err != nil || len(text) > maxKiB<<10:
		return invalid("it is larger than %d KiB", maxKiB)
	}
	return ValidateAuthor(s.By)
}

// ValidateAuthor checks the name that is stored with a silence or an acknowledgement.
func ValidateAuthor(by string) error {
	if utf8.RuneCountInString(by) > maxAuthorLength {
		return fmt.Errorf("%w request: by is longer than %d characters", ErrInvalid, maxAuthorLength)
	}
	return nil
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w silence: %s", ErrInvalid, fmt.Sprintf(format, args...))
}
