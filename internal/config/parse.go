package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	prommodel "github.com/prometheus/common/model"

	"github.com/thumper/thumper/model"
)

func parseText(text string) (string, error) { return text, nil }

// isOff also accepts false, because tools that use YAML 1.1, such as Helm, rewrite off as false.
func isOff(text string) bool {
	return slices.Contains([]string{"off", "false", "none", "never"}, strings.ToLower(strings.TrimSpace(text)))
}

func parseFlag(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("write true or false")
}

var (
	bareNumber = regexp.MustCompile(`^[0-9][0-9.,]*$`)
	capitalM   = regexp.MustCompile(`M($|[0-9])`)
)

func parseDelay(text string) (time.Duration, error) {
	text = strings.ReplaceAll(text, " ", "")
	switch {
	case text != "0" && bareNumber.MatchString(text):
		return 0, errors.New("a duration needs a unit, as in 30s, 5m, 2h or 1d")
	case capitalM.MatchString(text):
		return 0, errors.New("a capital M could mean months; write m for minutes, or d for days")
	}
	text = strings.ToLower(text)
	if d, err := prommodel.ParseDuration(text); err == nil {
		return time.Duration(d), nil
	}
	// Only the first parser accepts days and weeks, and only the second accepts fractions.
	if d, err := time.ParseDuration(text); err == nil && d >= 0 {
		return d, nil
	}
	return 0, errors.New("write a duration such as 500ms, 90s, 5m, 1h30m or 1d")
}

const minPeriod = 10 * time.Millisecond

func parsePeriod(text string) (time.Duration, error) {
	d, err := parseDelay(text)
	if err == nil && d < minPeriod {
		err = fmt.Errorf("it must be %s or more", minPeriod)
	}
	return d, err
}

func parseLimit(text string) (time.Duration, error) {
	if isOff(text) {
		return 0, nil
	}
	d, err := parseDelay(text)
	if err == nil && d == 0 {
		err = errors.New("zero could mean immediately or never; write a longer time, or off")
	}
	return d, err
}

var nonDigit = regexp.MustCompile(`[^0-9]`)

// wholeNumber allows separators only between groups of three, so 5,5 and 5.000 are rejected.
var wholeNumber = regexp.MustCompile(`^([0-9]+|[1-9][0-9]{0,2}([,_'\p{Zs}][0-9]{3})+)$`)

func parseCount(text string) (model.Count, error) {
	if isOff(text) {
		return model.Count{}, nil
	}
	n, err := strconv.ParseInt(nonDigit.ReplaceAllString(text, ""), 10, 64)
	if err != nil || !wholeNumber.MatchString(strings.TrimSpace(text)) {
		return model.Count{}, errors.New("write a whole number such as 5000, or off")
	}
	return model.Some(n), nil
}

// parseLossCount accepts only off for no limit, because the other words for it could also mean "no losses".
func parseLossCount(text string) (model.Count, error) {
	if isOff(text) && !strings.EqualFold(strings.TrimSpace(text), "off") {
		return model.Count{}, errors.New(`write 0 to allow no losses, or "off" in quotes for no limit`)
	}
	return parseCount(text)
}

func parseRatio(text string) (model.Maybe[float64], error) {
	if isOff(text) {
		return model.Maybe[float64]{}, nil
	}
	number, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	ratio, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if percent {
		ratio /= 100
	}
	if err == nil && ratio >= 0 && ratio <= 1 {
		return model.Some(ratio), nil
	}
	return model.Maybe[float64]{}, errors.New("write a share from 0 to 1 such as 0.05, a percentage such as 5%, or off")
}

func parseClock(text string) (time.Duration, error) {
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if t, err := time.Parse(layout, strings.TrimSpace(text)); err == nil {
			return t.Sub(t.Truncate(24 * time.Hour)), nil
		}
	}
	return 0, errors.New(`write a time on the 24-hour clock, such as "02:30"`)
}

func parseDays(text string) ([]time.Weekday, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	switch text {
	case "weekdays":
		text = "mon-fri"
	case "weekends", "weekend":
		text = "sat-sun"
	}
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, last := weekday(from), weekday(to)
	if first < 0 || last < 0 {
		return nil, errors.New("write a day such as sun, a range such as mon-fri, weekdays or weekends")
	}
	days := []time.Weekday{first}
	for day := first; day != last; {
		day = (day + 1) % (time.Saturday + 1)
		days = append(days, day)
	}
	return days, nil
}

func weekday(name string) time.Weekday {
	name = strings.TrimSpace(name)
	for day := time.Sunday; day <= time.Saturday; day++ {
		if len(name) >= len("mon") && strings.HasPrefix(strings.ToLower(day.String()), name) {
			return day
		}
	}
	return -1
}

func parseZone(text string) (*time.Location, error) {
	if strings.EqualFold(text, "utc") {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(strings.TrimSpace(text))
	if err != nil {
		return nil, errors.New("write a zone as the IANA database spells it, such as Europe/Berlin or UTC")
	}
	return zone, nil
}

var mentionMarkup = regexp.MustCompile(`^<?(@|!subteam\^|!)?([^|>]*)(\|[^>]*)?>?$`)

// parseMention rejects a handle, because Slack would show it as text and notify nobody.
func parseMention(text string) (string, error) {
	id := mentionMarkup.ReplaceAllString(strings.TrimSpace(text), "$2")
	for _, candidate := range []string{id, strings.ToLower(id)} { // here and channel may be in any letter case
		if model.ValidMention(candidate) {
			return candidate, nil
		}
	}
	return "", errors.New("a mention needs a Slack ID, because Slack does not notify a name; " +
		`write a user ID (U0123ABCD) or a group ID (S0123ABCD) in capitals, or "here" or "channel"`)
}

var placeholder = regexp.MustCompile(`(?i)\{+ *(queue|queues|name|queue_?name|q) *\}+`)

// parseTemplate rejects misspellings of {queue}, which would name a queue that never exists.
func parseTemplate(text string) (string, error) {
	for _, found := range placeholder.FindAllString(text, -1) {
		if found != "{queue}" {
			return "", errors.New("the work queue's name is written {queue}")
		}
	}
	return text, nil
}

// parseUser takes no group, because Thumper cannot see who is in one.
func parseUser(text string) (string, error) {
	if id, err := parseMention(text); err == nil && (id[0] == 'U' || id[0] == 'W') {
		return id, nil
	}
	return "", errors.New("write a Slack user's ID in capitals, such as U0123ABCD; a name or a group does not work")
}
