package rig

import (
	"fmt"
	"os/exec"
	"testing"
)

// NewNginx runs nginx with one server, whose directives are given, until the test ends. It returns the base URL.
func NewNginx(t testing.TB, directives string) string {
	t.Helper()
	dir, address := t.TempDir(), Loopback(FreePort())
	config := WriteFile(t, dir, "nginx.conf", fmt.Sprintf(`daemon off; master_process off; pid pid; events {}
http {
	access_log off;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	server { listen %s; %s }
}`, address, directives))
	p := Must(Start(exec.Command(Must(Program("nginx"))(t), "-p", dir, "-e", "stderr", "-c", config)))(t)
	t.Cleanup(p.Kill)
	Check(t, p.Await(t.Context(), func() error { return Listening(address) }))
	return "http://" + address
}
