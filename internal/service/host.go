package service

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/thumper/thumper/internal/config"
)

// checkHost protects a loopback listener from DNS rebinding, in which a web site points its own name at 127.0.0.1
// to read Thumper through a visitor's browser. Other listeners are reached under names that Thumper cannot know.
func checkHost(listen net.Addr, current func() *config.Config, next http.Handler) http.Handler {
	if !isLoopback(hostName(listen.String())) {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Some health checks send no Host. A browser always sends one.
		if name := hostName(r.Host); r.Host == "" || isLoopback(name) || isHostOf(current().Routing.Links.External, name) {
			next.ServeHTTP(w, r)
			return
		}
		http.Error(w, fmt.Sprintf("Thumper listens on loopback, and does not answer for the host %.100q. "+
			"Use localhost, or set external_url in Thumper's config to an address with this host.", r.Host),
			http.StatusMisdirectedRequest)
	})
}

// hostName leaves out the port, which a tunnel or a proxy can change.
func hostName(hostPort string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: hostPort}).Hostname(), "."))
}

func isLoopback(name string) bool {
	if address, err := netip.ParseAddr(name); err == nil {
		return address.IsLoopback()
	}
	return name == "localhost" || strings.HasSuffix(name, ".localhost")
}

func isHostOf(address, name string) bool {
	u, err := url.Parse(address)
	return err == nil && name != "" && hostName(u.Host) == name
}
