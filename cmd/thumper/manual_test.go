package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/thumper/thumper/internal/manual"
	"github.com/thumper/thumper/internal/metrics"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

// eachMatch calls check with the first group of each match in the manual.
func eachMatch(t *testing.T, pattern string, check func(page, match string)) {
	t.Helper()
	expression, matches := regexp.MustCompile(pattern), 0
	rig.Check(t, filepath.WalkDir(rig.Root(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != rig.Root() && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		if strings.HasSuffix(path, ".md") {
			for _, match := range expression.FindAllStringSubmatch(strings.ReplaceAll(read(t, path), "\\\n", " "), -1) {
				check(path, match[1])
				matches++
			}
		}
		return err
	}))
	if matches == 0 {
		t.Errorf("nothing in the manual matches %s", pattern)
	}
}

func read(t *testing.T, path string) string { return string(rig.Must(os.ReadFile(path))(t)) }

func TestManualsCommandsAndFlagsExist(t *testing.T) {
	words := regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`)
	eachMatch(t, "(?m)(?:^(?:\\$ |[A-Z_]+=\\S+ )*|`)thumper ([a-z][^`#|>\n]*)", func(page, line string) {
		root := rootCommand()
		root.InitDefaultCompletionCmd()
		cmd, args, err := root.Find(words.FindAllString(line, -1))
		if err != nil || cmd == root {
			t.Errorf("%s: thumper %s: no such command", page, line)
			return
		}
		for _, arg := range args {
			if flag, isFlag := strings.CutPrefix(arg, "--"); isFlag && flag != "" && flag != "help" {
				name, _, _ := strings.Cut(flag, "=")
				if cmd.Flag(name) == nil {
					t.Errorf("%s: thumper %s: no flag --%s", page, line, name)
				}
			}
		}
	})
}

func TestManualsMakeTargetsExist(t *testing.T) {
	makefile := read(t, filepath.Join(rig.Root(), "Makefile"))
	eachMatch(t, "(?m)(?:^|`)make ([a-z-]+)", func(page, target string) {
		if !strings.Contains(makefile, "\n"+target+":") {
			t.Errorf("%s: no target %s", page, target)
		}
	})
}

func TestManualsMetricsExist(t *testing.T) {
	recorded := read(t, filepath.Join(rig.Root(), "deploy", "prometheus", "rules.yml"))
	eachMatch(t, `\b(\w+:thumper_\w+:\w+)`, func(page, name string) {
		if !strings.Contains(recorded, "record: "+name+"\n") {
			t.Errorf("%s: no recording rule %s", page, name)
		}
	})
	eachMatch(t, `(?:^|[^:\w])(thumper_[a-z_]*[a-z])\b[^*]`, func(page, name string) {
		isTable := slices.Contains([]string{"thumper_ledger", "thumper_epoch", "thumper_history"}, name)
		exported := slices.ContainsFunc(metrics.Families(), func(f metrics.Family) bool { return f.Name == name })
		if !isTable && !strings.HasPrefix(name, "thumper_client_") && !exported {
			t.Errorf("%s: no metric %s", page, name)
		}
	})
}

func TestManualsLinksAreValid(t *testing.T) {
	headings, punctuation := regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	eachMatch(t, `\]\(([^):]+)\)`, func(page, link string) {
		file, anchor, _ := strings.Cut(link, "#")
		target := page
		if file != "" {
			target = filepath.Join(filepath.Dir(page), file)
		}
		hasAnchor := func(heading []string) bool {
			return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == anchor
		}
		if _, err := os.Stat(target); err != nil {
			t.Errorf("%s: %v", page, err)
		} else if anchor != "" && !slices.ContainsFunc(headings.FindAllStringSubmatch(read(t, target), -1), hasAnchor) {
			t.Errorf("%s: no heading for %s", page, link)
		}
	})
}

func TestEveryRuleHasItsPage(t *testing.T) {
	index := read(t, filepath.Join(rig.Root(), "docs", "rules.md"))
	for rule := range model.AllRules.All() {
		link := "rules/" + rule.String() + ".md"
		page := read(t, filepath.Join(rig.Root(), "docs", link))
		for _, section := range []string{"Meaning", "Causes", "What to do", "How to tune"} {
			if !strings.Contains(page, "\n## "+section+"\n") || !strings.Contains(index, link) {
				t.Errorf("%s lacks %q, or is not in the index", link, section)
			}
		}
	}
}

func TestDocsPrintsEveryPageThatItLists(t *testing.T) {
	docs := func(args ...string) (string, error) {
		var out strings.Builder
		root := rootCommand()
		root.SetOut(&out)
		root.SetArgs(append([]string{"docs"}, args...))
		err := root.Execute()
		return out.String(), err
	}
	list := strings.Split(rig.Must(docs())(t), "\n")
	for i, page := range manual.Pages() {
		got := rig.Must(docs(strings.Fields(list[i+1])[0]))(t)
		rig.Want(t, page.Path, got, read(t, filepath.Join(rig.Root(), "docs", page.Path+".md")))
	}
	_, err := docs("backlogs")
	rig.WantText(t, fmt.Sprint(err), `no page "backlogs"; thumper docs lists the pages`)
}
