package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestOwnKeysWinOverMergedOnesAndEarlierMergesOverLaterOnes(t *testing.T) {
	const anchors = "x-a: &a {runbook: a, vhost: a}\nx-b: &b {<<: {queues: b}, runbook: b, vhost: b}\n"
	for _, merge := range []string{"<<: [*a, *b]", "<<: *a, <<: *b"} {
		c := load(t, oneCluster+anchors+"contracts: {"+merge+", vhost: own}").Contracts.List[0]
		checkEqual(t, fmt.Sprintf("%v %v %v", c.Runbook, c.Vhost, c.Queues), "a [own] [b]")
	}
}

func TestMistakeInAnAnchorIsReportedOnceAtItsLine(t *testing.T) {
	for anchor, want := range map[string]string{
		"\n  nope:\n    a: b":    `thumper.yml:3: unknown key "nope"`,
		"\n  for: 1s\n  for: 2s": `thumper.yml:4: "for" is set twice; the first is on line 3`,
		"\n  runbook: #abc":      "thumper.yml:3: runbook has no value, because # starts a comment",
		"\n  null: a":            `thumper.yml:3: unknown key "null"`,
		"\n  [a]: b":             "thumper.yml:3: this is not a key",
		" {runbook: a,hunter2}":  "thumper.yml:2: inside { }, a comma ends a value",
	} {
		_, got := tryLoad(t, oneCluster+"x-a: &a"+anchor+"\ncontracts: [{queues: q, <<: *a}, {queues: r, <<: *a}]")
		if !strings.HasPrefix(got, want) || strings.Contains(got, "\n") {
			t.Errorf("%s\ngave: %s\nwant: %s", anchor, got, want)
		}
	}
	_, got := tryLoad(t, oneCluster+"defaults:\n  for: 1s\n  <<: text")
	checkEqual(t, got, "thumper.yml:4: << takes the alias of a mapping, as in <<: *name")
}

func TestMappingWithTooManyKeysIsRejected(t *testing.T) {
	_, got := tryLoad(t, strings.Repeat("a: b\n", 100_000))
	checkEqual(t, got, "thumper.yml:1: this mapping exceeds the limit of 1000 keys")
}

func TestUnusedExtensionKeyIsIgnored(t *testing.T) {
	large := "x-large: &large\n"
	for i := range maxKeys + 1 {
		large += fmt.Sprintf("  k%d: v\n", i)
	}
	load(t, oneCluster+"x-a: {a: 1, a: 2}\n"+large)
	_, got := tryLoad(t, oneCluster+large+"defaults: *large")
	checkEqual(t, got, "thumper.yml:2: this mapping exceeds the limit of 1000 keys")
}
