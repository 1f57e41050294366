package config

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// kind is a way to parse one piece of text. Its errors never repeat the text,
// which may be a secret; the decoder adds it where that is safe.
type kind struct {
	parse  func(text string, into reflect.Value) error
	result reflect.Type
	// hidden text is never shown, even if the key is not a secret.
	hidden bool
	// The rest is for the schema: a pattern or a list of choices, and the JSON types other than string.
	pattern    string
	choices    []string
	otherTypes []string
}

func kindOf[V any](parse func(string) (V, error), pattern string, otherTypes ...string) kind {
	k := kind{result: reflect.TypeFor[V](), pattern: pattern, otherTypes: otherTypes}
	k.parse = func(text string, into reflect.Value) error {
		value, err := parse(text)
		if err == nil {
			into.Set(reflect.ValueOf(value).Convert(into.Type()))
		}
		return err
	}
	return k
}

// hiddenKind is for key files, and for URLs, which may hold credentials.
func hiddenKind[V any](parse func(string) (V, error), otherTypes ...string) kind {
	k := kindOf(parse, "", otherTypes...)
	k.hidden = true
	return k
}

var wordSeparators = strings.NewReplacer("_", "-", " ", "-")

func normalizeName(text string) string {
	return wordSeparators.Replace(strings.ToLower(strings.TrimSpace(text)))
}

// namedKind finds text among names, in any letter case and with any word separator.
func namedKind[V any](names []string, values []V) kind {
	k := kindOf(func(text string) (none V, _ error) {
		text = normalizeName(text)
		if i := slices.Index(names, text); i >= 0 {
			return values[i], nil
		}
		return none, errors.New("unknown value; " + suggest(text, names))
	}, "")
	k.choices = names
	return k
}

func choiceKind[V ~string](choices ...V) kind {
	var names []string
	for _, choice := range choices {
		names = append(names, string(choice))
	}
	return namedKind(names, choices)
}

const (
	durationPattern = `([0-9.]+(ms|[smhdwy]))+`
	countPattern    = `[0-9][0-9,_ ]*|off`
)

// kinds are named by the "as" tag.
var kinds = map[string]kind{
	"":         kindOf(parseText, "", "number"),
	"template": kindOf(parseTemplate, "", "number"),
	"mention":  kindOf(parseMention, "", "number"),
	"user":     kindOf(parseUser, ""),
	"flag":     kindOf(parseFlag, `true|false|yes|no|on|off`, "boolean"),
	"delay":    kindOf(parseDelay, durationPattern),
	"period":   kindOf(parsePeriod, durationPattern),
	"limit":    kindOf(parseLimit, durationPattern+`|off`),
	"count":    kindOf(parseCount, countPattern, "integer"),
	"losses":   kindOf(parseLossCount, countPattern, "integer"),
	"ratio":    kindOf(parseRatio, `[0-9.]+ ?%?|off`, "number"),
	"clock":    kindOf(parseClock, `[0-9]{1,2}:[0-9]{2}(:[0-9]{2})?`),
	"days":     kindOf(parseDays, "", "number"),
	"zone":     kindOf(parseZone, "", "number"),
	"size":     kindOf(parseSize, `[0-9.]+ ?[a-zA-Z]+`),
	"schedule": kindOf(parseSchedule, "", "boolean"),

	"dead-letters": kindOf(parseDeadLetterLimit, countPattern+"|"+rateOrSharePattern, "integer"),

	"file":       hiddenKind(parseText),
	"link":       hiddenKind(parseLink),
	"http":       hiddenKind(parseHTTP),
	"management": hiddenKind(parseManagement),
	"metrics":    hiddenKind(parseMetrics),
	"plugin":     hiddenKind(parsePlugin, "boolean"),
	"amqp":       hiddenKind(parseAMQP),

	// looseness relies on the order of the choices.
	"rule":     namedKind(configurableRules.Names(), slices.Collect(configurableRules.All())),
	"tier":     choiceKind(tiers...),
	"severity": choiceKind(model.Critical, model.Warning, model.Info),
	"role":     choiceKind(model.WorkRole, model.RetryRole, model.DeadLetterRole, model.StreamRole),
	"publish":  choiceKind(model.PublishConfirmed, model.PublishFireAndForget),
	"survives": choiceKind(model.SurvivesNodeLoss, model.SurvivesRestart, model.SurvivesNothing),
	"ack":      choiceKind(model.AckAfterWork, model.AckAuto),
	"failures": choiceKind(model.FailuresDeadLetter, model.FailuresDiscard),
	"cause":    choiceKind(model.LossCauses...),
	"series":   choiceKind("all", "contracted"),
}

// configurableRules can be disabled or silenced. import-fails cannot, because it is about a whole definitions file.
const configurableRules = model.AllRules &^ (1 << model.ImportFails)
