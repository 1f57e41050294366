package config

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/thumper/thumper/model"
)

// The broker's numbers are seconds late, so a rate needs a period that is much longer than that.
const minRatePeriod, maxRatePeriod = time.Minute, 7 * 24 * time.Hour

// rateOrSharePattern is for the JSON schema.
const rateOrSharePattern = `[0-9][0-9,_ ]*(/| per ) ?[0-9a-z.]+|[0-9.]+ ?%`

var (
	rateSeparator = regexp.MustCompile(`/|\sper\s`)
	periodWords   = map[string]string{
		"s": "1s", "sec": "1s", "second": "1s", "m": "1m", "min": "1m", "minute": "1m",
		"h": "1h", "hr": "1h", "hour": "1h", "d": "1d", "day": "1d", "w": "1w", "week": "1w",
	}
	errDeadLetterLimit = errors.New("write a whole number such as 5, a rate such as 10/h, a share such as 1%, or off")
)

func parseDeadLetterLimit(text string) (model.DeadLetterLimit, error) {
	if parts := rateSeparator.Split(text, 2); len(parts) == 2 {
		return parseRate(parts[0], strings.TrimSpace(parts[1]))
	}
	if strings.Contains(text, "%") {
		return parseShare(text)
	}
	count, err := parseCount(text)
	if err != nil {
		err = errDeadLetterLimit
	}
	return model.DeadLetterLimit{Count: count}, err
}

func parseRate(number, period string) (limit model.DeadLetterLimit, err error) {
	if limit.Count, err = parseCount(number); err != nil || !limit.Count.Known {
		return limit, errDeadLetterLimit
	}
	if duration, ok := periodWords[strings.ToLower(period)]; ok && period != "M" { // M could mean months
		period = duration
	}
	if limit.Per, err = parseDelay(period); err != nil || limit.Per < minRatePeriod || limit.Per > maxRatePeriod {
		return limit, errors.New("write a rate such as 60/m, 20/15m, 10/h or 100/d, with a period from 1m to 1w")
	}
	return limit, nil
}

func parseShare(text string) (limit model.DeadLetterLimit, err error) {
	limit.Share, err = parseRatio(text)
	if err != nil || limit.Share.Value == 0 || limit.Share.Value == 1 {
		err = errors.New("write a share such as 0.5%, above 0% and below 100%; or 0 to allow none, or off for no limit")
	}
	return limit, err
}
