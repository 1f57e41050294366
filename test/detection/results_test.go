package detection

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/cases"
	"github.com/thumper/thumper/test/rig"
)

func TestScore(t *testing.T) {
	began := time.Now()
	alert := func(seconds int, rule model.Rule, losses ...model.LossCause) notification {
		at := began.Add(time.Duration(seconds) * time.Second)
		return notification{at: at, owner: "case", rules: model.Rules(rule), losses: losses}
	}
	reply, elsewhere := alert(50, model.Stalled), alert(5, model.Stalled)
	reply.reply, elsewhere.owner = true, cases.DefaultOwner
	hang := cases.Want{Rules: model.Rules(model.Stalled)}
	purge := cases.Want{Rules: model.Rules(model.MessagesLost), Loses: model.LostByPurge}
	for name, test := range map[string]struct {
		truth    cases.Want
		received []notification
		want     string
	}{
		"on time":          {hang, []notification{alert(90, model.Stalled)}, "90 s"},
		"another owner":    {hang, []notification{elsewhere}, "-"},
		"cause in a reply": {hang, []notification{alert(40, model.Wait), reply}, "40 s, 1 in thread"},
		"only a symptom":   {hang, []notification{alert(4, model.Wait), alert(7, model.Wait)}, "4 s, wrong cause, 2 alerts"},
		"before the fault": {hang, []notification{alert(-20, model.Stalled)}, "1 false"},
		"only blind":       {hang, []notification{alert(300, model.Blind)}, "1 blind"},
		"right loss":       {purge, []notification{alert(9, model.MessagesLost, model.LostByPurge)}, "9 s"},
		"wrong loss":       {purge, []notification{alert(9, model.MessagesLost, model.LostByExpiry)}, "9 s, wrong cause"},
		"healthy":          {cases.Want{}, []notification{alert(40, model.Wait)}, "1 false"},
		"while learning":   {cases.Want{QuietAfter: time.Minute}, []notification{alert(40, model.Wait)}, "-"},
	} {
		rig.Want(t, name, score(&cases.Case{Name: "case", Want: test.truth}, began, test.received).String(), test.want)
	}
}
