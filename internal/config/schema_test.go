package config

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/thumper/thumper/test/rig"
)

const (
	root       = "../../"
	schemaFile = root + "thumper.schema.json"
)

func TestSchemaIsUpToDate(t *testing.T) {
	rig.Golden(t, schemaFile, string(rig.Must(Schema())(t)))
}

func validator(t *testing.T) func(text string) error {
	compiled := rig.Must(jsonschema.NewCompiler().Compile(schemaFile))(t)
	return func(text string) error {
		var document any
		rig.Check(t, yaml.Unmarshal([]byte(text), &document))
		return compiled.Validate(document)
	}
}

func TestSchemaRejectsWhatTheLoaderRejects(t *testing.T) {
	validate := validator(t)
	for _, text := range []string{
		"intervall: 5s", "interval: 5", "defaults: {tier: gold}", "contracts: [{tier: critical}]",
		"defaults: {disable: [backlg]}", "owners: [{name: a, pagerduty: {}}]", "defaults: {max_ready: 1.5}",
		"defaults: {max_lost: 1%}", "defaults: {may_lose: [purge]}", "defaults: {max_dead_letters: 1.5}",
		"defaults: {rules: {backlg: {for: 1m}}}", "defaults: {rules: {wait: {max_wait: 1m}}}",
	} {
		if _, problems := tryLoad(t, oneCluster+text); validate(text) == nil || problems == "" {
			t.Errorf("%s: the schema says %v, the loader %q", text, validate(text), problems)
		}
	}
}

// setVariables gives a value to each variable that text uses.
func setVariables(t *testing.T, text string) {
	for _, found := range reference.FindAllStringSubmatch(text, -1) {
		if name := found[1]; strings.Contains(name, "WEBHOOK") {
			t.Setenv(name, "https://example.com/"+name)
		} else if name != "" {
			t.Setenv(name, "value-of-"+name)
		}
	}
}

func read(t *testing.T, path string) string { return string(rig.Must(os.ReadFile(path))(t)) }

func TestExampleConfigsLoadAndMatchTheSchema(t *testing.T) {
	validate := validator(t)
	mains := rig.Must(filepath.Glob(root + "examples/configs/*.yml"))(t)
	checkEqual(t, len(mains) > 0, true)
	for _, path := range mains {
		setVariables(t, read(t, path))
		for _, file := range filesRead(rig.Must(Load(path))(t)) {
			if err := validate(read(t, file)); err != nil {
				t.Errorf("%s: %v", file, err)
			}
		}
	}
}

func TestExamplesInTheManualLoadAndMatchTheSchema(t *testing.T) {
	validate := validator(t)
	for _, page := range []string{
		"../README.md", "configuration.md", "contracts.md", "apps.md", "api.md", "high-availability.md",
		"dead-letters.md", "history.md", "metrics.md", "receivers.md", "slack.md",
	} {
		blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(read(t, root+"docs/"+page), -1)
		checkEqual(t, len(blocks) > 0, true)
		for _, block := range blocks {
			text := block[1]
			if !strings.Contains(text, "clusters:") {
				text = oneCluster + text
			}
			setVariables(t, text)
			load(t, text)
			if err := validate(text); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}

func TestManualNamesEveryKey(t *testing.T) {
	manual := read(t, root+"docs/configuration.md") + read(t, root+"docs/contracts.md") + read(t, root+"docs/apps.md")
	all := definitions{}
	all["main"] = all.section(reflect.TypeFor[mainFile]())
	for _, section := range all {
		for key := range section.Properties {
			key = strings.TrimSuffix(key, fileSuffix)
			if !regexp.MustCompile("[` ]" + key + "(_file)?[`:]").MatchString(manual) {
				t.Errorf("add the key %s to docs/configuration.md, docs/contracts.md or docs/apps.md", key)
			}
		}
	}
}
