package store_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

type record struct {
	Note   string               `json:"note,omitempty"`
	Hash   uint64               `json:"hash,omitempty"`
	Items  []item               `json:"items,omitempty"`
	Plain  []part               `json:"plain,omitempty"`
	Part   part                 `json:"part,omitzero"`
	Ref    *part                `json:"ref,omitempty"`
	ByName map[string]ruleSet   `json:"by_name,omitempty"`
	ByRule map[model.Rule]int   `json:"by_rule,omitempty"`
	Limit  model.Maybe[float64] `json:"limit,omitzero"`
}

func (r *record) Usable() bool { return len(r.Items) > 0 || r.Note != "" }

type item struct {
	Rule model.Rule `json:"rule"`
	part
}

func (i item) LedgerID() string { return i.Rule.String() }

type part struct {
	Count int     `json:"count,omitempty"`
	Rules ruleSet `json:"rules,omitzero"`
}

// ruleSet has its own decoder.
type ruleSet struct{ model.RuleSet }

func (s ruleSet) MarshalJSON() ([]byte, error) { return json.Marshal(s.Names()) }

func (s *ruleSet) UnmarshalJSON(text []byte) error {
	var rules []model.Rule
	err := json.Unmarshal(text, &rules)
	s.RuleSet = model.Rules(rules...)
	return err
}

func openBolt(t *testing.T) store.Store {
	st := rig.Must(store.OpenBolt(t.TempDir(), func(store.Records) error { return nil }))(t)
	t.Cleanup(func() { st.Close() })
	return st
}

// quoted turns JSON with single quotes into JSON.
func quoted(text string) []byte { return []byte(strings.ReplaceAll(text, "'", `"`)) }

func TestWhatANewerVersionWroteIsLeftOutAndKept(t *testing.T) {
	const hidden, deleted = "null", ""
	for name, c := range map[string]struct{ stored, read, write, want string }{
		"a field": {`{'note':'a','new':{'x':[1]}}`, `{'note':'a'}`, `{'note':'b'}`, `{'new':{'x':[1]},'note':'b'}`},
		"a cleared field does not return": {
			`{'note':'a','limit':1,'new':0}`, `{'note':'a','limit':1}`, `{}`, `{'new':0}`,
		},
		"large numbers": {
			`{'new':18446744073709551615}`, `{}`, `{'hash':18446744073709551613}`,
			`{'hash':18446744073709551613,'new':18446744073709551615}`,
		},
		"elements that move and change": {
			`{'items':[{'rule':'wait','new':1},{'rule':'backlog','new':2}]}`,
			`{'items':[{'rule':'wait'},{'rule':'backlog'}]}`,
			`{'items':[{'rule':'backlog','count':5},{'rule':'stalled'},{'rule':'wait'}]}`,
			`{'items':[{'count':5,'new':2,'rule':'backlog'},{'rule':'stalled'},{'new':1,'rule':'wait'}]}`,
		},
		"a replaced element": {
			`{'items':[{'rule':'wait','new':1}]}`, `{'items':[{'rule':'wait'}]}`,
			`{'items':[{'rule':'backlog'}]}`, `{'items':[{'rule':'backlog'}]}`,
		},
		"elements without an ID that move": {
			`{'plain':[{'count':1,'new':1},{'count':2,'new':2}]}`, `{'plain':[{'count':1},{'count':2}]}`,
			`{'plain':[{'count':2},{'count':3}]}`, `{'plain':[{'count':2,'new':2},{'count':3}]}`,
		},
		"an element without an ID that changes": {
			`{'plain':[{'count':1,'new':1}]}`, `{'plain':[{'count':1}]}`,
			`{'plain':[{'count':2}]}`, `{'plain':[{'count':2,'new':1}]}`,
		},
		"a cleared object": {
			`{'part':{'count':1,'new':1},'ref':{'new':1}}`, `{'part':{'count':1},'ref':{}}`, `{}`, `{}`,
		},
		"an object with nothing known": {
			`{'note':'a','part':{'new':1,'rules':['next']}}`, `{'note':'a'}`, `{}`, `{'part':{'new':1,'rules':['next']}}`,
		},
		"a rule in an element": {
			`{'note':'next','items':[{'rule':'next','count':'x'},{'rule':'wait','rules':['next','wait']}]}`,
			`{'note':'next','items':[{'rule':'wait','rules':['wait']}]}`, `{'items':[{'rule':'wait'}]}`,
			`{'items':[{'rule':'wait','rules':['next']},{'count':'x','rule':'next'}]}`,
		},
		"rules in maps": {
			`{'note':'a','by_name':{'a':['wait','next'],'b':['wait']},'by_rule':{'next':1,'wait':2}}`,
			`{'note':'a','by_name':{'a':['wait'],'b':['wait']},'by_rule':{'wait':2}}`,
			`{}`, `{'by_name':{'a':['next']},'by_rule':{'next':1}}`,
		},
		"a record that is not usable": {
			`{'items':[{'rule':'next'}]}`, hidden,
			`{'items':[{'rule':'wait'}]}`, `{'items':[{'rule':'wait'},{'rule':'next'}]}`,
		},
		"deleting keeps what only the newer version can end": {
			`{'hash':1,'items':[{'rule':'wait'},{'rule':'next'}]}`, `{'hash':1,'items':[{'rule':'wait'}]}`,
			deleted, `{'hash':1,'items':[{'rule':'next'}]}`,
		},
		"deleting a usable record": {
			`{'note':'a','new':1,'part':{'rules':['next']}}`, `{'note':'a'}`, deleted, deleted,
		},
	} {
		t.Run(name, func(t *testing.T) {
			st := openBolt(t)
			rig.Check(t, st.Write(t.Context(), 1, store.Records{"r/1": quoted(c.stored)}))
			writer := store.NewWriter(st)
			var records map[string]*record
			rig.Check(t, store.Decode(rig.Must(writer.Load(t.Context(), ""))(t), "r/", &records))
			if got := rig.Must(json.Marshal(records["r/1"]))(t); !slices.Equal(got, quoted(c.read)) {
				t.Errorf("read %s, want %s", got, c.read)
			}
			batch := store.Changes{"r/1": nil}
			if c.write != deleted {
				batch["r/1"] = json.RawMessage(quoted(c.write))
			}
			for range 2 { // a second write adds nothing
				rig.Check(t, writer.Queue(batch))
				rig.Check(t, writer.Flush(t.Context(), 1))
				if got := rig.Must(st.Load(t.Context(), "r/"))(t)["r/1"]; !slices.Equal(got, quoted(c.want)) {
					t.Errorf("stored %s, want %s", got, c.want)
				}
			}
		})
	}
}

func TestADamagedRecordIsStillAnError(t *testing.T) {
	for _, text := range []string{
		`{'note':1}`, `{'new':1,'note':1}`, `{'items':[{'rule':'next'}],'note':1}`, `{'items':[{'rule':true}]}`, `{`,
	} {
		var records map[string]*record
		err := store.Decode(store.Loaded{Records: store.Records{"r/1": quoted(text)}}, "r/", &records)
		if !strings.Contains(fmt.Sprint(err), `record "r/1"`) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func TestTheUnknownFieldsOfAnOlderFormatAreDropped(t *testing.T) {
	st := openBolt(t)
	older := store.Records{store.FormatKey: fmt.Append(nil, store.Format-1), "r/1": quoted(`{'obsolete':1}`)}
	rig.Check(t, st.Write(t.Context(), 1, older))
	writer := store.NewWriter(st)
	var records map[string]*record
	rig.Check(t, store.Decode(rig.Must(writer.Load(t.Context(), ""))(t), "r/", &records))
	rig.Check(t, writer.Queue(store.Changes{"r/1": records["r/1"]}))
	rig.Check(t, writer.Flush(t.Context(), 1))
	if got := rig.Must(st.Load(t.Context(), "r/"))(t)["r/1"]; string(got) != "{}" {
		t.Fatalf("stored %s", got)
	}
}

// BenchmarkDecode reads 5,000 incidents, as a follower does.
func BenchmarkDecode(b *testing.B) {
	finding := model.TrackedFinding{Finding: model.Finding{Summary: strings.Repeat("x", 200), Trend: make([]float32, 30)}}
	text := string(rig.Must(json.Marshal(model.Incident{Findings: []model.TrackedFinding{finding, finding}}))(b))
	for name, text := range map[string]string{
		"known":         text,
		"unknown field": strings.Replace(text, `"rule"`, `"new":1,"rule"`, 1),
		"unknown rule":  strings.Replace(text, "backlog", "next", 1),
	} {
		records := store.Records{}
		for i := range 5000 {
			records[fmt.Sprint(i)] = []byte(text)
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				var incidents map[string]*model.Incident
				rig.Check(b, store.Decode(store.Loaded{Records: records}, "", &incidents))
			}
		})
	}
}
