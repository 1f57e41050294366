package monitor

import (
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
)

// badConfig is the breach of a reload that failed. It goes to the default owner of the config that still runs.
func badConfig(path string, running *config.Config, err error) model.Judgement {
	subject := model.Subject{Kind: model.ConfigSubject, Name: path}
	problems := strings.Split(err.Error(), "\n")
	f := running.Contracts.Defaults.Finding(model.BadConfig, subject)
	f.Severity, f.For = model.Warning, 0
	f.Summary = "the config was not reloaded: " + display.SomeOf(problems, 1)
	f.Cause = "Thumper goes on with the last good config. A restart would fail."
	f.Fix = "Correct the file; it is reloaded once saved."
	f.Command = "thumper check --offline --config " + display.ShellQuote(path)
	return model.Judgement{Subject: subject, Judged: model.Rules(model.BadConfig), Breaches: []model.Finding{f}}
}
