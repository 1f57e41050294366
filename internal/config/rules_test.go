package config

import (
	"testing"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

func loadContract(t *testing.T, defaults, own string) *model.Contract {
	t.Helper()
	return load(t, oneCluster+"defaults: {"+defaults+"}\ncontracts: [{queues: q, "+own+"}]").Contracts.List[0]
}

func TestRuleSettingsMergeWithTheDefaultsKeyByKey(t *testing.T) {
	const defaults = "rules: {wait: {severity: info, for: 1h}, backlog: {for: 1s}, node-down: {for: 1s}}"
	for own, want := range map[string]string{
		"tier: standard":                           "backlog: for 1s; wait: info, for 1h",
		"rules: {wait: {for: 0s}}":                 "backlog: for 1s; wait: info, for 0s",
		"tier: critical":                           "backlog: for 1s", // the defaults never loosen a stricter tier
		"tier: critical, rules: {Wait: {for: 5m}}": "backlog: for 1s; wait: for 5m",
	} {
		checkEqual(t, display.RuleSettings(loadContract(t, defaults, own)), want)
	}
}

func TestNotifyComesFromTheContractThenTheDefaults(t *testing.T) {
	checkEqual(t, loadContract(t, "", "").NotifyOff, false)
	checkEqual(t, loadContract(t, "", "notify: no").NotifyOff, true)
	checkEqual(t, loadContract(t, "notify: false", "").NotifyOff, true)
	checkEqual(t, loadContract(t, "notify: false", "notify: true").NotifyOff, false)
}

func TestFormsOfMaxDeadLetters(t *testing.T) {
	validate, count := validator(t), model.Some[int64]
	for text, want := range map[string]model.DeadLetterLimit{
		"5":           {Count: count(5)},
		"10/h":        {Count: count(10), Per: time.Hour},
		"10 / h":      {Count: count(10), Per: time.Hour},
		"10 per hour": {Count: count(10), Per: time.Hour},
		"20/15m":      {Count: count(20), Per: 15 * time.Minute},
		"1,000/day":   {Count: count(1000), Per: 24 * time.Hour},
		"0.5%":        {Share: model.Some(0.005)},
		"1 %":         {Share: model.Some(0.01)},
		"off":         {},
	} {
		keys := `max_dead_letters: "` + text + `"`
		checkEqual(t, loadContract(t, "", keys).MaxDeadLetters, want)
		if err := validate("defaults: {" + keys + "}"); err != nil {
			t.Errorf("the schema rejects %s: %v", text, err)
		}
		shown := `max_dead_letters: "` + display.DeadLetterLimit(want) + `"`
		checkEqual(t, loadContract(t, "", shown).MaxDeadLetters, want)
	}
}

func TestRateInTheDefaultsDoesNotLoosenAStricterTier(t *testing.T) {
	for _, limit := range []string{"0/h", "10/h", "1%"} {
		got := loadContract(t, "max_dead_letters: "+limit, "tier: critical").MaxDeadLetters
		checkEqual(t, display.DeadLetterLimit(got), "0")
	}
}
