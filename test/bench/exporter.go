package main

import (
	"flag"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/thumper/thumper/test/rig"
)

// exporter is another program that reads the management API when it is scraped.
type exporter struct {
	program, url string
	env, args    []string
}

func (e *exporter) register() {
	flag.StringVar(&e.program, "exporter", "", "`path` of another exporter, to compare in the section cost")
	flag.StringVar(&e.url, "exporter-url", "http://127.0.0.1:{port}/metrics", "where it serves its metrics")
	const help = "; repeat for more. {url} is the management API, {user} and {password} its login, and {port} a free port"
	flag.Func("exporter-env", "`NAME=value` for its environment"+help, appendTo(&e.env))
	flag.Func("exporter-arg", "an `argument` for it"+help, appendTo(&e.args))
}

func appendTo(values *[]string) func(string) error {
	return func(value string) error {
		*values = append(*values, value)
		return nil
	}
}

// start runs it against the API at broker, and returns the address to scrape.
func (e *exporter) start(b *bench, broker string) (*rig.Process, string) {
	port := strconv.Itoa(rig.FreePort())
	fill := strings.NewReplacer("{url}", broker, "{user}", "guest", "{password}", "guest", "{port}", port).Replace
	if !strings.Contains(strings.Join(append(e.env, e.args...), " "), "{url}") {
		check(fmt.Errorf("%s would not find the broker: pass {url} in -exporter-env or -exporter-arg", e.program))
	}
	cmd := exec.Command(must(filepath.Abs(e.program)))
	cmd.Dir, cmd.Env = b.dir, os.Environ()
	for _, arg := range e.args {
		cmd.Args = append(cmd.Args, fill(arg))
	}
	for _, variable := range e.env {
		cmd.Env = append(cmd.Env, fill(variable))
	}
	return must(rig.Start(cmd)), fill(e.url)
}

// compareExporter compares one sweep with one scrape of the other exporter. Each reads every queue once.
func (b *bench) compareExporter(m *meter, plugin, api costs) {
	process, address := b.exporter.start(b, m.URL)
	defer process.Kill()
	host := must(url.Parse(address)).Host
	check(process.Await(b.ctx, func() error { return rig.Listening(host) }))
	var theirs costs
	for range b.samples(3, 1) {
		before := cpuOf(process.Pid())
		used := m.during(func() { theirs.scrape = append(theirs.scrape, timed(func() { must(scrape(address)) })) })
		if used.listings == 0 {
			check(fmt.Errorf("a scrape of %s listed no queues:\n%s", address, process.Output()))
		}
		b.waitForCacheExpiry(used)
		theirs.broker, theirs.own = append(theirs.broker, used.cpu), append(theirs.own, cpuOf(process.Pid())-before)
	}
	name := "`" + filepath.Base(b.exporter.program) + "`"
	t := comparison("Compared with another exporter at 10,000 queues", "Thumper, per sweep", name+", per scrape")
	memory := sample{peakMemory(process.Pid())}
	t.compare("Broker CPU", plugin.broker, theirs.broker, seconds, atMost(1.0/8))
	t.compare("Own CPU", plugin.own, theirs.own, seconds, atMost(1.0/30))
	t.compare("Peak memory", plugin.memory, memory, size, atMost(1.0/5))
	t.compare("Scrape", plugin.scrape, theirs.scrape, seconds, atMost(1.0/100))
	t.compare("Broker CPU, without the plugin", api.broker, theirs.broker, seconds, target{})
	t.compare("Own CPU, without the plugin", api.own, theirs.own, seconds, target{})
	t.print()
}
