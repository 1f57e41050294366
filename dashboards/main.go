// Dashboards generates the Grafana dashboards. It also copies them and the Prometheus rules into the Helm chart,
// because a chart cannot read files outside its folder. Run it from the root of the checkout, with make generate.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

const (
	jsonDir   = "dashboards/json"
	chartDir  = "deploy/helm/thumper/files"
	rulesFile = "deploy/prometheus/rules.yml"
)

func specs() []spec {
	return []spec{overview(), owner(), queue(), deadLetters(), clients(), nodes(), self()}
}

func main() {
	files, err := generate(".")
	if err != nil {
		log.Fatal(err)
	}
	for path, content := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)); err != nil {
			log.Fatal(err)
		}
	}
}

// generate returns every generated file, by its path in the checkout at root.
func generate(root string) (map[string][]byte, error) {
	text, err := os.ReadFile(filepath.Join(root, rulesFile))
	if err != nil {
		return nil, err
	}
	const header = "# Copied from " + rulesFile + " by make generate. Do not edit.\n"
	files := map[string][]byte{chartDir + "/rules.yml": append([]byte(header), text...)}
	for _, s := range specs() {
		built, err := s.build()
		if err == nil {
			text, err = json.MarshalIndent(built, "", "  ")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.uid, err)
		}
		for _, dir := range []string{jsonDir, chartDir} {
			files[dir+"/"+s.uid+".json"] = append(text, '\n')
		}
	}
	return files, nil
}
