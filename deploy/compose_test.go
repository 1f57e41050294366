package deploy

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/thumper/thumper/test/rig"
)

func TestComposeMountsWhatExistsAndListensOnLoopback(t *testing.T) {
	t.Parallel()
	run(t, tool(t, "docker-compose", "--file", "compose.yml", "config"))
	// The file itself is read, because versions of Compose print it in different shapes.
	var compose struct {
		Services map[string]struct {
			Build          struct{ Target string }
			Environment    map[string]string
			Ports, Volumes []string
		}
	}
	rig.Check(t, yaml.Unmarshal([]byte(read(t, "compose.yml")), &compose))
	for name, service := range compose.Services {
		for _, port := range service.Ports {
			if !strings.HasPrefix(port, "127.0.0.1:") {
				t.Errorf("%s publishes %s", name, port)
			}
		}
		for _, volume := range service.Volumes {
			path, _, _ := strings.Cut(volume, ":")
			if strings.HasPrefix(path, ".") {
				rig.Must(os.Stat(path))(t)
			}
		}
		if service.Build.Target != "" {
			contains(t, read(t, "Dockerfile"), " AS "+service.Build.Target+"\n")
		}
	}

	var env []string
	for name, value := range compose.Services["thumper"].Environment {
		env = append(env, name+"="+value)
	}
	config, _, _ := strings.Cut(compose.Services["thumper"].Volumes[0], ":")
	checkOffline(t, config, env...)
}

func TestImageCommandHasKnownFlags(t *testing.T) {
	t.Parallel()
	var args []string
	command := regexp.MustCompile(`(?m)^CMD (.*)`).FindStringSubmatch(read(t, "Dockerfile"))[1]
	rig.Check(t, json.Unmarshal([]byte(command), &args))
	contains(t, run(t, thumper(t, append(args, "--help")...)), "thumper serve")
}

func TestBuildContextHoldsEveryPackageThatTheImagesNeed(t *testing.T) {
	t.Parallel()
	root, rules := rig.Root(), strings.Split(read(t, "../.dockerignore"), "\n")
	list := func(dir, main string) []string {
		dirs := run(t, in(dir, exec.Command("go", "list", "-deps", "-f", "{{.Dir}}", main)))
		return strings.Split(strings.TrimSpace(dirs), "\n")
	}
	for _, dir := range append(list(root, "./cmd/thumper"), list(root+"/examples", "./shop")...) {
		path := rig.Must(filepath.Rel(root, dir))(t)
		includes := func(rule string) bool { return strings.HasPrefix("!"+path+"/", rule+"/") }
		if filepath.IsLocal(path) && !slices.ContainsFunc(rules, includes) {
			t.Errorf(".dockerignore leaves out %s", path)
		}
	}
}
