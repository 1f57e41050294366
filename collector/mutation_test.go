package collector

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

// facts lists every value that is claimed to be known, by where it is.
func facts(path string, value reflect.Value, into map[string]string) {
	switch value.Kind() {
	case reflect.Pointer:
		if !value.IsNil() {
			facts(path, value.Elem(), into)
		}
	case reflect.Slice:
		for i := range value.Len() {
			facts(fmt.Sprintf("%s[%s]", path, identity(value.Index(i), i)), value.Index(i), into)
		}
	case reflect.Struct:
		if known := value.FieldByName("Known"); known.IsValid() {
			if known.Bool() {
				into[path] = fmt.Sprint(value.FieldByName("Value"))
			}
			return
		}
		for i := range value.NumField() {
			facts(path+"."+value.Type().Field(i).Name, value.Field(i), into)
		}
	}
}

func identity(entry reflect.Value, index int) string {
	if entry.Kind() == reflect.Struct {
		for _, name := range []string{"ID", "Name"} {
			if id := entry.FieldByName(name); id.IsValid() {
				return fmt.Sprint(id)
			}
		}
	}
	return fmt.Sprint(index)
}

// spoil calls try once with each field of a reply removed, and once with it of another type.
// It leaves the insides of tables alone: changed, they are simply other arguments.
func spoil(random *rand.Rand, value any, path string, try func(path string, removed bool)) {
	odd := []any{nil, "", "unknown", []any{}, map[string]any{}, true, 1.5, -1, 1e30}
	switch value := value.(type) {
	case []any:
		for _, entry := range value {
			spoil(random, entry, path, try)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			was, other := value[key], odd[random.IntN(len(odd))]
			_, number := was.(float64)
			for !number && reflect.TypeOf(other) == reflect.TypeOf(was) {
				other = odd[random.IntN(len(odd))]
			}
			delete(value, key)
			try(path+"."+key, true)
			value[key] = other
			// For a policy's name, null and "" are the broker's words for none; for arguments, [] is.
			none := strings.HasSuffix(key, "policy") && (other == nil || other == "") || key == "arguments" && reflect.DeepEqual(other, []any{})
			if !none {
				try(fmt.Sprintf("%s.%s=%#v", path, key, other), false)
			}
			value[key] = was
			if key != "arguments" && key != "definition" {
				spoil(random, was, path+"."+key, try)
			}
		}
	}
}

func TestSpoiledFieldNeverGivesAFalseValue(t *testing.T) {
	for i, version := range versions {
		for _, name := range []string{"overview", "vhosts", "nodes", "queues", "bindings", "exchanges", "policies", "consumers", "channels", "health/checks/alarms"} {
			t.Run(version+"/"+name, func(t *testing.T) {
				r := realReplies(t, version)
				c := r.collector(t)
				look := func() model.Observation {
					switch name {
					case "overview", "vhosts", "nodes", "queues":
						return c.sweeper.sweep(t.Context())
					case "health/checks/alarms":
						return c.api.alarms(t.Context())
					}
					return c.mapper.pass(t.Context())
				}
				truth := look()
				var reply any
				rig.Check(t, json.Unmarshal([]byte(r[name]), &reply))
				spoil(rand.New(rand.NewPCG(1, uint64(i))), reply, name, func(path string, removed bool) {
					r[name] = string(rig.Must(json.Marshal(reply))(t))
					if truth.Snapshot != nil {
						c.sweeper.last = truth.Snapshot
					}
					// A counter or a policy's name that is left out is how the broker says 0, or none.
					meaningful := removed && (strings.Contains(path, "message_stats") || strings.HasSuffix(path, "policy"))
					if seen := look(); seen.Problem == nil {
						checkClaims(t, path, truth, seen, meaningful)
					}
				})
			})
		}
	}
}

func checkClaims(t *testing.T, path string, truth, seen model.Observation, mayDiffer bool) {
	t.Helper()
	want, got := map[string]string{}, map[string]string{}
	for into, o := range map[*map[string]string]model.Observation{&want: truth, &got: seen} {
		facts("snapshot", reflect.ValueOf(o.Snapshot), *into)
		facts("topology", reflect.ValueOf(o.Topology), *into)
	}
	for where, value := range got {
		if was, known := want[where]; known && value != was && !mayDiffer {
			t.Errorf("with %s spoiled, %s is %s, not %s", path, where, value, was)
		}
	}
	if !slices.Equal(seen.Alarms, truth.Alarms) && len(seen.Alarms) < 2 {
		t.Errorf("with %s spoiled, the alarms are %v", path, seen.Alarms)
	}
	if s := seen.Snapshot; s != nil {
		if len(s.Queues) != len(truth.Snapshot.Queues) || len(s.Vhosts) != len(truth.Snapshot.Vhosts) || s.NodesProblem == nil && len(s.Nodes) != 1 {
			t.Errorf("with %s spoiled, something seems to have been deleted", path)
		}
	}
	if got := seen.Topology; got != nil {
		if !slices.EqualFunc(got.Bindings, truth.Topology.Bindings, sameBinding) || len(got.Exchanges) != len(truth.Topology.Exchanges) ||
			len(got.Policies) != 1 || got.Clients != nil && len(got.Clients.Consumers) != 1 {
			t.Errorf("with %s spoiled, the topology has lost something", path)
		}
	}
}
