package rig

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Alertmanager is a temporary Alertmanager, with clustering off.
type Alertmanager struct {
	*Process
	URL string
}

// Alert is an alert that an Alertmanager holds.
type Alert struct {
	Labels, Annotations map[string]string
	StartsAt, EndsAt    time.Time
}

// NewAlertmanager starts an Alertmanager for one test. Unless webhook is "",
// it sends its notifications there, resolutions included, with almost no delay.
func NewAlertmanager(t testing.TB, webhook string) *Alertmanager {
	t.Helper()
	config := "route: {receiver: test, group_by: ['...'], group_wait: 0s, group_interval: 1s}\nreceivers:\n- name: test\n"
	if webhook != "" {
		config += fmt.Sprintf("  webhook_configs: [{url: %q, send_resolved: true}]\n", webhook)
	}
	return AlertmanagerWith(t, config)
}

// AlertmanagerWith starts an Alertmanager with that config for one test.
func AlertmanagerWith(t testing.TB, config string) *Alertmanager {
	t.Helper()
	program, dir, address := Must(Program("alertmanager"))(t), t.TempDir(), Loopback(FreePort())
	cmd := exec.Command(program, "--config.file="+WriteFile(t, dir, "alertmanager.yml", config),
		"--storage.path="+filepath.Join(dir, "data"), "--web.listen-address="+address, "--cluster.listen-address=")
	cmd.Dir = filepath.Dir(program) // where scripts/need puts the templates of Debian's build
	a := &Alertmanager{Process: Must(Start(cmd))(t), URL: "http://" + address}
	t.Cleanup(a.Kill)
	Check(t, a.Await(t.Context(), func() error {
		_, err := a.Alerts()
		return err
	}))
	return a
}

// Alerts returns the alerts that have not resolved.
func (a *Alertmanager) Alerts() (alerts []Alert, err error) {
	response, err := (&http.Client{Timeout: time.Minute}).Get(a.URL + "/api/v2/alerts")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("listing alerts: %s", response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&alerts)
	return alerts, err
}
