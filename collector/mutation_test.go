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

// knownValues lists every value that is marked as known, by its path.
func knownValues(path string, value reflect.Value, into map[string]string) {
	switch value.Kind() {
	case reflect.Pointer:
		if !value.IsNil() {
			knownValues(path, value.Elem(), into)
		}
	case reflect.Slice:
		for i := range value.Len() {
			knownValues(fmt.Sprintf("%s[%s]", path, identity(value.Index(i), i)), value.Index(i), into)
		}
	case reflect.Struct:
		if known := value.FieldByName("Known"); known.IsValid() {
			if known.Bool() {
				into[path] = fmt.Sprint(value.FieldByName("Value"))
			}
			return
		}
		for i := range value.NumField() {
			knownValues(path+"."+value.Type().Field(i).Name, value.Field(i), into)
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

// mutate calls try once with each field of a reply removed, and once with it of another type.
// It leaves the insides of tables alone: changed, they are simply other arguments.
func mutate(random *rand.Rand, value any, path string, try func(path string, removed bool)) {
	unusual := []any{nil, "", "unknown", []any{}, map[string]any{}, true, 1.5, -1, 1e30}
	switch value := value.(type) {
	case []any:
		for _, entry := range value {
			mutate(random, entry, path, try)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			was, other := value[key], unusual[random.IntN(len(unusual))]
			_, number := was.(float64)
			for !number && reflect.TypeOf(other) == reflect.TypeOf(was) {
				other = unusual[random.IntN(len(unusual))]
			}
			delete(value, key)
			try(path+"."+key, true)
			value[key] = other
			// For a policy's name, null and "" mean none; for arguments, [] does.
			none := strings.HasSuffix(key, "policy") && (other == nil || other == "") ||
				key == "arguments" && reflect.DeepEqual(other, []any{})
			if !none {
				try(fmt.Sprintf("%s.%s=%#v", path, key, other), false)
			}
			value[key] = was
			if key != "arguments" && key != "definition" {
				mutate(random, was, path+"."+key, try)
			}
		}
	}
}

func TestMutatedFieldNeverGivesAFalseValue(t *testing.T) {
	for i, version := range versions {
		for _, name := range append(recordedPaths, "health/checks/alarms") {
			t.Run(version+"/"+name, func(t *testing.T) {
				r := realReplies(t, version)
				c := r.collector(t)
				read := func() model.Observation {
					switch name {
					case "overview", "vhosts", "nodes", "queues":
						return c.sweeper.sweep(t.Context())
					case "health/checks/alarms":
						return c.readAlarms(t.Context())
					}
					return c.topology.readAll(t.Context())
				}
				original := read()
				var reply any
				rig.Check(t, json.Unmarshal([]byte(r[name]), &reply))
				mutate(rand.New(rand.NewPCG(1, uint64(i))), reply, name, func(path string, removed bool) {
					r[name] = string(rig.Must(json.Marshal(reply))(t))
					if original.Snapshot != nil {
						c.sweeper.last.Store(original.Snapshot)
					}
					// A counter or a policy's name that is left out is how the broker says 0, or none.
					meaningful := removed && (strings.Contains(path, "message_stats") || strings.HasSuffix(path, "policy"))
					if seen := read(); seen.Problem == nil {
						checkNoFalseValue(t, path, original, seen, meaningful)
					}
				})
			})
		}
	}
}

func checkNoFalseValue(t *testing.T, path string, original, seen model.Observation, mayDiffer bool) {
	t.Helper()
	want, got := map[string]string{}, map[string]string{}
	for into, o := range map[*map[string]string]model.Observation{&want: original, &got: seen} {
		knownValues("snapshot", reflect.ValueOf(o.Snapshot), *into)
		knownValues("topology", reflect.ValueOf(o.Topology), *into)
	}
	for where, value := range got {
		if was, known := want[where]; known && value != was && !mayDiffer {
			t.Errorf("with %s changed, %s is %s, not %s", path, where, value, was)
		}
	}
	if !slices.Equal(seen.Alarms, original.Alarms) && len(seen.Alarms) < 2 {
		t.Errorf("with %s changed, the alarms are %v", path, seen.Alarms)
	}
	if s := seen.Snapshot; s != nil {
		if len(s.Queues) != len(original.Snapshot.Queues) || len(s.Vhosts) != len(original.Snapshot.Vhosts) ||
			s.NodesProblem == nil && len(s.Nodes) != 1 {
			t.Errorf("with %s changed, something seems to have been deleted", path)
		}
	}
	if got := seen.Topology; got != nil {
		if !reflect.DeepEqual(got.Bindings, original.Topology.Bindings) ||
			len(got.Exchanges) != len(original.Topology.Exchanges) ||
			len(got.Policies) != 1 || got.Clients != nil && len(got.Clients.Consumers) != 1 {
			t.Errorf("with %s changed, the topology has lost something", path)
		}
	}
}
