package service

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/test/rig"
)

func TestALoopbackListenerAnswersOnlyForItsOwnHosts(t *testing.T) {
	const served, refused = http.StatusNoContent, http.StatusMisdirectedRequest
	const external = "https://Ops.example.com:8443/thumper"
	for _, c := range []struct {
		listen, external, host string
		want                   int
	}{
		{"127.0.0.1:9742", "", "127.0.0.1:9742", served},
		{"127.0.0.1:9742", "", "localhost:8080", served}, // an SSH tunnel
		{"127.0.0.1:9742", "", "LOCALHOST.", served},
		{"127.0.0.1:9742", "", "thumper.localhost", served},
		{"127.0.0.1:9742", "", "[::1]:9742", served},
		{"127.0.0.1:9742", "", "", served},
		{"127.0.0.1:9742", external, "ops.example.com", served}, // a proxy that passes the host on
		{"0.0.0.0:9742", "", "thumper:9742", served},            // the container and the chart
		{"[::]:9742", "", "192.0.2.7:9742", served},
		{"127.0.0.1:9742", "", "rebind.example", refused},
		{"[::1]:9742", external, "rebind.example:9742", refused},
		{"127.0.0.1:9742", external, "ops.example.com.rebind.example", refused},
		{"127.0.0.1:9742", "", "localhost.rebind.example", refused},
		{"127.0.0.1:9742", "", "127.0.0.1.rebind.example", refused},
		{"127.0.0.1:9742", "", ":9742", refused},
	} {
		cfg := &config.Config{}
		handler := checkHost(net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.listen)),
			func() *config.Config { return cfg },
			http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(served) }))
		cfg = &config.Config{} // a reload
		cfg.Routing.Links.External = c.external

		request, reply := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
		request.Host = c.host
		handler.ServeHTTP(reply, request)
		rig.Want(t, "status for "+c.host+" on "+c.listen, reply.Code, c.want)
		if c.want == refused {
			rig.WantText(t, reply.Body.String(), c.host, "set external_url")
		}
	}
}
