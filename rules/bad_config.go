package rules

import (
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// BadConfig reports a reload that failed. It is not in the list of rules, because the config belongs to no cluster.
// defaults are those of the config that is still running.
func BadConfig(path string, defaults *model.Contract, err error) model.Judgement {
	f := defaults.Finding(model.BadConfig, model.Subject{Kind: model.ConfigSubject, Name: path})
	f.Severity, f.For = model.Warning, 0
	f.Summary = "the config was not reloaded: " + display.SomeOf(strings.Split(err.Error(), "\n"), 1)
	f.Cause = "Thumper continues with the last valid config. A restart would fail."
	f.Fix = "Correct the file. Thumper reloads it when it is saved."
	f.Command = "thumper check --offline --config " + display.ShellQuote(path)
	j := model.Judgement{Subject: f.Subject, Judged: model.Rules(model.BadConfig), Breaches: []model.Finding{f}}
	j.ApplyRuleSettings()
	return j
}
