package config

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// kind is a way to read one piece of text. Its errors never repeat the text,
// which may be a secret; the decoder adds it where that is safe.
type kind struct {
	parse func(text string) (reflect.Value, error)
	gives reflect.Type
	// hidden text is never shown, even where the key is no secret.
	hidden bool
	schema schema
}

func kindOf[V any](parse func(string) (V, error), s schema) kind {
	return kind{gives: reflect.TypeFor[V](), schema: s, parse: func(text string) (reflect.Value, error) {
		value, err := parse(text)
		return reflect.ValueOf(value), err
	}}
}

// urlKind hides its text, because any URL may hold credentials.
func urlKind[V any](parse func(string) (V, error)) kind {
	k := kindOf(parse, schema{Type: []string{"string"}})
	k.hidden = true
	return k
}

func choiceKind[V ~string](choices ...V) kind {
	var names []string
	for _, choice := range choices {
		names = append(names, string(choice))
	}
	return kindOf(func(text string) (V, error) {
		i, err := choose(text, names)
		return choices[i], err
	}, oneOf(names))
}

// choose finds text among names, whatever its letter case and word separator.
func choose(text string, names []string) (int, error) {
	text = strings.NewReplacer("_", "-", " ", "-").Replace(strings.ToLower(strings.TrimSpace(text)))
	if i := slices.Index(names, text); i >= 0 {
		return i, nil
	}
	return 0, errors.New("unknown value; " + suggest(text, names))
}

func ruleKind() kind {
	names := model.AllRules.Names()
	return kindOf(func(text string) (model.Rule, error) {
		i, err := choose(text, names)
		return model.Rule(i), err
	}, oneOf(names))
}

const durationPattern = `([0-9.]+(ms|[smhdwy]))+`

var anyText = schema{Type: []string{"string", "number"}}

// kinds are named by the "as" tag.
var kinds = map[string]kind{
	"":         kindOf(func(text string) (string, error) { return text, nil }, anyText),
	"file":     urlKind(func(content string) (string, error) { return content, nil }),
	"template": kindOf(parseTemplate, anyText),
	"mention":  kindOf(parseMention, anyText),
	"flag":     kindOf(parseFlag, matching(`true|false|yes|no|on|off`, "boolean")),
	"delay":    kindOf(parseDelay, matching(durationPattern)),
	"period":   kindOf(parsePeriod, matching(durationPattern)),
	"limit":    kindOf(parseLimit, matching(durationPattern+`|off`)),
	"count":    kindOf(parseCount, matching(`[0-9][0-9,_ ]*|off`, "integer")),
	"ratio":    kindOf(parseRatio, matching(`[0-9.]+ ?%?|off`, "number")),
	"clock":    kindOf(parseClock, matching(`[0-9]{1,2}:[0-9]{2}(:[0-9]{2})?`)),
	"days":     kindOf(parseDays, anyText),
	"zone":     kindOf(parseZone, anyText),

	"link":       urlKind(parseLink),
	"http":       urlKind(parseHTTP),
	"management": urlKind(parseManagement),
	"metrics":    urlKind(parseMetrics),
	"amqp":       urlKind(parseAMQP),

	"rule":     ruleKind(),
	"tier":     choiceKind(model.CriticalTier, model.StandardTier, model.BestEffortTier),
	"severity": choiceKind(model.Critical, model.Warning, model.Info),
	"role":     choiceKind(model.WorkRole, model.RetryRole, model.DeadLetterRole, model.StreamRole),
	"publish":  choiceKind(model.PublishConfirmed, model.PublishFireAndForget),
	"survives": choiceKind(model.SurvivesNodeLoss, model.SurvivesRestart, model.SurvivesNothing),
	"ack":      choiceKind(model.AckAfterWork, model.AckAuto),
	"failures": choiceKind(model.FailuresDeadLetter, model.FailuresDiscard),
	"series":   choiceKind("all", "contracted"),
}
