package deploy

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/thumper/thumper/test/rig"
)

func TestSampleWebConfigTurnsOnTLSAndBasicAuth(t *testing.T) {
	t.Parallel()
	broker := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(broker.Close)
	dir, address := t.TempDir(), rig.Loopback(rig.FreePort())
	certificates, trusted := rig.NewCertificates(t), x509.NewCertPool()
	rig.WriteFile(t, dir, "tls.crt", read(t, certificates.Cert))
	rig.WriteFile(t, dir, "tls.key", read(t, certificates.Key))
	trusted.AppendCertsFromPEM([]byte(read(t, certificates.CA)))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}
	client := &http.Client{Timeout: rig.Timeout, Transport: transport}
	text := fmt.Sprintf("clusters: [{urls: %q}]\napi_token: a-token-that-is-long-enough\n", broker.URL)
	config := rig.WriteFile(t, dir, "thumper.yml", text)
	serve := func(web string) *rig.Process {
		return start(t, thumper(t, "serve", "--config", config, "--listen", address, "--state", filepath.Join(dir, "state"),
			"--web-config", rig.WriteFile(t, dir, "web.yml", web)))
	}

	if unedited := serve(read(t, "web.yml")); unedited.ExitCode() != 2 {
		t.Fatal("the sample runs without a password of the user's own")
	}
	hash := rig.Must(bcrypt.GenerateFromPassword([]byte("hunter2"), bcrypt.MinCost))(t)
	serve(strings.Replace(read(t, "web.yml"), "BCRYPT_HASH", string(hash), 1))

	status := func(url string) int {
		response, err := client.Get(url)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	rig.Eventually(t, "it is ready", func() bool {
		return status("https://prometheus:hunter2@"+address+"/-/ready") == http.StatusOK
	})
	for _, path := range []string{"/", "/metrics", "/api/v1/incidents", "/-/healthy"} {
		for start, want := range map[string]int{
			"https://prometheus:hunter2@": http.StatusOK,
			"https://prometheus:wrong@":   http.StatusUnauthorized,
			"https://":                    http.StatusUnauthorized,
			"http://prometheus:hunter2@":  http.StatusBadRequest,
		} {
			if got := status(start + address + path); got != want {
				t.Errorf("%s%s%s gives %d, want %d", start, address, path, got, want)
			}
		}
	}

	// A change needs the password and the token together.
	silence := thumper(t, "silence", "add", "--server", "https://"+address, "--ca-file", certificates.CA,
		"--queue", "orders", "--for", "1h", "--reason", "test")
	run(t, in("", silence,
		"THUMPER_USERNAME=prometheus", "THUMPER_PASSWORD=hunter2", "THUMPER_TOKEN=a-token-that-is-long-enough"))

	prometheus := rig.NewPrometheus(t, fmt.Sprintf(`
scrape_configs:
  - job_name: thumper
    scrape_interval: 1s
    scheme: https
    tls_config: {ca_file: %q}
    basic_auth: {username: prometheus, password: hunter2}
    static_configs: [{targets: [%q]}]`, certificates.CA, address))
	rig.Eventually(t, "Prometheus sees the silence", func() bool {
		return len(rig.Must(prometheus.Query("thumper_silences == 1"))(t)) == 1
	})
}
