package config

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/thumper/thumper/model"
)

const plainConfig = `clusters:
  - urls: http://rmq:15672
    username: thumper
    password: plain
contracts:
  - queues: "bücher.*"
    tier: best-effort
    max_ready: 5000
    max_wait: 24h
    max_error_ratio: 0.05
    on_demand: true
`

func TestOtherEncodingsAndSpellingsGiveTheSameConfig(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plainConfig)
	with := func(from, to string) string { return strings.Replace(plainConfig, from, to, 1) }
	want := load(t, plainConfig)
	for name, text := range map[string]string{
		"CRLF":                strings.ReplaceAll(plainConfig, "\n", "\r\n"),
		"BOM":                 "\ufeff" + plainConfig,
		"UTF-16":              utf16,
		"document markers":    "---\n# a header\n---\n" + plainConfig + "---\n",
		"anchors":             "x-base: &base {tier: critical, on_demand: true}\n" + with("on_demand: true", "<<: *base"),
		"letter case":         with("best-effort", "Best_Effort"),
		"yes":                 with("true", "Yes"),
		"days":                with("24h", "1d"),
		"seconds":             with("24h", "86400S"),
		"fraction":            with("24h", "23.5h 30m"),
		"thousands":           with("5000", "5,000"),
		"leading zero":        with("5000", "05000"),
		"quoted number":       with("5000", `"5_000"`),
		"percent":             with("0.05", "5 %"),
		"trailing slash":      with("15672", "15672/"),
		"/api":                with("15672", "15672/api/"),
		"from the browser":    with("15672", "15672/#/queues/%2F/orders"),
		"credentials in URL":  with("//rmq", "//thumper:plain@rmq"),
		"comment after value": with("plain", "plain # ask the platform team"),
		"empty sections":      plainConfig + "owners:\ndefaults:\nslack:\napps: []\n",
	} {
		t.Run(name, func(t *testing.T) {
			got := load(t, text)
			got.Contracts.List[0].Source = want.Contracts.List[0].Source
			checkEqual(t, got.Clusters, want.Clusters)
			checkEqual(t, got.Contracts, want.Contracts)
		})
	}
}

func TestPasswordsAreReadExactlyAsWritten(t *testing.T) {
	t.Setenv("THUMPER_TEST_PASSWORD", "a #b: ${c} 'd\n")
	for written, want := range map[string]model.Secret{
		"password: pa$$w0rd$":                    "pa$$w0rd$",
		"password: p@ss#1":                       "p@ss#1",
		"password: 0123":                         "0123",
		"password: 1e3":                          "1e3",
		"password: no":                           "no",
		"password: ' #null '":                    " #null ",
		"password: a$${b}":                       "a${b}",
		"password: |\n      block":               "block",
		"password: ${THUMPER_TEST_PASSWORD}":     "a #b: ${c} 'd",
		"password: ${THUMPER_TEST_UNSET:-spare}": "spare",
		"password_file: unix":                    "s ${x}",
		"password_file: windows":                 "s",
		"amqp: amqp://u:p%40ss%2F@rmq":           "p@ss/",
		"amqp: amqp://u:1#p@ss?100%@rmq/vhost":   "1#p@ss?100%",
	} {
		text := "clusters:\n  - urls: http://rmq\n    username: u\n    " + written
		c := load(t, text, "unix", "s ${x}\n", "windows", "\ufeffs\r\n")
		if got := c.Clusters[0].Password; got != want {
			t.Errorf("%s: got %q, want %q", written, got.Reveal(), want.Reveal())
		}
	}
}
