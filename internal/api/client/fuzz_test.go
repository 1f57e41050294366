package client

import (
	"encoding/json"
	"strings"
	"testing"
)

func FuzzJobEvents(f *testing.F) {
	f.Add(`{"job":"j1"}` + "\n" + `{"progress":{"done":1,"total":2}}` + "\n" + `{"line":{"body":"a"}}` + "\n" +
		`{"notice":"waiting"}` + "\n{}\n" + `{"result":{"exported":{}}}` + "\n")
	f.Add(`{"line":{"body":"a"}}` + "\n" + `{"job":"j1"}`)
	f.Add(`{"job":"j1"}` + "\n" + `{"line":{"body":`)
	f.Fuzz(func(t *testing.T, events string) {
		var lines strings.Builder
		j := &remoteJob{out: JobOutput{Progress: func(int, int) {}, Notice: func(string) {}, Lines: &lines}}
		_, err := j.readEvents(json.NewDecoder(strings.NewReader(events)))
		if j.id.Load() == nil && (err == nil || lines.Len() > 0) {
			t.Errorf("without a job, it wrote %q and returned %v", lines.String(), err)
		}
		// However the answer ends, what was written holds only whole values, and ends with a line break.
		for written := json.NewDecoder(strings.NewReader(lines.String())); written.More(); {
			var value json.RawMessage
			if written.Decode(&value) != nil || !strings.HasPrefix(lines.String()[written.InputOffset():], "\n") {
				t.Fatalf("it wrote %q", lines.String())
			}
		}
	})
}
