package config

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/thumper/thumper/display"
)

func FuzzADeadLetterLimitIsShownAsItCanBeWritten(f *testing.F) {
	for _, seed := range []string{"5", "off", "1,000/h", "20 per 15m", "3/w", "7/1h30m", "0.5%", "99 %", "10/s", "-1%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		limit, err := parseDeadLetterLimit(text)
		if err != nil {
			return
		}
		badRate := limit.Per != 0 && (limit.Per < minRatePeriod || limit.Per > maxRatePeriod || !limit.Count.Known)
		badShare := limit.Share.Known && (limit.Count.Known || !(limit.Share.Value > 0 && limit.Share.Value < 1))
		if limit.Count.Value < 0 || badRate || badShare {
			t.Fatalf("%q gives %+v", text, limit)
		}
		// What is shown is rounded.
		near := func(a, b float64) bool { return math.Abs(a-b) <= 0.05*a }
		shown := display.DeadLetterLimit(limit)
		again, err := parseDeadLetterLimit(shown)
		if err != nil && limit.Share.Value < 0.999 || err == nil && (again.Count != limit.Count ||
			!near(limit.Per.Seconds(), again.Per.Seconds()) || !near(limit.Share.Value, again.Share.Value)) {
			t.Errorf("%q gives %+v, which is shown as %q, which gives %+v, %v", text, limit, shown, again, err)
		}
	})
}

func FuzzVariables(f *testing.F) {
	// The others would open arbitrary paths.
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(variables)), func(name string) bool {
		return strings.HasSuffix(name, "_FILE")
	})
	for name, value := range map[string]string{
		"THUMPER_URL": "http://a, https://u:p@b:1/x", "THUMPER_INTERVAL": "2s\n", "THUMPER_SLACK_MENTION": "U123,,here",
		"THUMPER_DEFAULTS_MAX_DEAD_LETTERS": "10/h", "THUMPER_CLUSTER_VHOSTS": "[a, ${B}", "THUMPER_API_TOKEN": "a b",
	} {
		f.Add(uint8(slices.Index(names, name)), value)
	}
	const secret = "s3cr3tw0rd"
	f.Fuzz(func(t *testing.T, index uint8, value string) {
		name := names[int(index)%len(names)]
		if strings.Contains(value, "\x00") || strings.Contains(value, secret) {
			return
		}
		if variables[name].secret {
			value += secret
		}
		setEnv(t, "THUMPER_URL=http://user:"+secret+"@rmq", name+"="+value)
		c, err := FromURL("")
		switch {
		case err != nil && strings.Contains(err.Error(), secret):
			t.Errorf("%s=%q: the error has a secret: %v", name, value, err)
		case err != nil && !strings.Contains(err.Error(), variablePrefix):
			t.Errorf("%s=%q: the error names no variable: %v", name, value, err)
		case err == nil && (len(c.Clusters) != 1 || len(c.Clusters[0].URLs) == 0 || c.Clusters[0].Interval <= 0):
			t.Errorf("%s=%q gives %+v", name, value, c.Clusters)
		}
	})
}
