// Dashboards generates the Grafana dashboards, and the copies of them and of
// the Prometheus rules that the Helm chart needs, since a chart cannot read
// outside its folder. Run it from the root of the checkout, with make generate.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

const (
	jsonDir  = "dashboards/json"
	chartDir = "deploy/helm/thumper/files"
	rules    = "deploy/prometheus/rules.yml"
)

func boards() []board {
	return []board{overview(), owner(), queue(), deadLetters(), clients(), nodes(), self()}
}

func main() {
	if err := write(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func write() error {
	files, err := generate(".")
	if err != nil {
		return err
	}
	for path, content := range files {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// generate returns every generated file, by its path in the checkout at root.
func generate(root string) (map[string][]byte, error) {
	text, err := os.ReadFile(filepath.Join(root, rules))
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{chartDir + "/rules.yml": fmt.Appendf(nil, "# Copied from %s by make generate. Do not edit.\n%s", rules, text)}
	for _, b := range boards() {
		built, err := b.build()
		if err == nil {
			text, err = json.MarshalIndent(built, "", "  ")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", b.uid, err)
		}
		for _, dir := range []string{jsonDir, chartDir} {
			files[dir+"/"+b.uid+".json"] = append(text, '\n')
		}
	}
	return files, nil
}
