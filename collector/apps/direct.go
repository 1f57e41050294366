package apps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

const (
	parallelScrapes = 32
	textFormat      = "text/plain;version=0.0.4"
)

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// direct scrapes the replicas themselves.
type direct struct {
	// Each of services is a DNS name that stands for several replicas.
	replicas, services []target
	lookUp             func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

type target struct {
	request
	name string
}

func newDirect(app model.App) (replicaReader, error) {
	if n := len(app.URLs) + len(app.DNS); n == 0 || n > maxReplicas {
		return nil, fmt.Errorf("it needs from 1 to %d addresses", maxReplicas)
	}
	var targets []target
	uses := map[string]int{}
	for _, text := range slices.Concat(app.URLs, app.DNS) {
		address, err := url.Parse(text)
		if err != nil {
			return nil, outbound.WithoutURL(err)
		}
		// Requests can go to an IP address, but the certificate is for the name.
		trust := app.TLS
		trust.ServerName = cmp.Or(trust.ServerName, address.Hostname())
		client, err := outbound.Client(trust, app.Timeout)
		if err != nil {
			return nil, err
		}
		name := problem.URL(address)
		uses[name]++
		if uses[name] > 1 { // The addresses differ only in the query.
			name = fmt.Sprintf("%s (%d)", name, uses[name])
		}
		targets = append(targets, target{request{app: &app, client: client, url: address, accept: textFormat}, name})
	}
	n := len(app.URLs)
	return &direct{replicas: targets[:n], services: targets[n:], lookUp: net.DefaultResolver.LookupNetIP}, nil
}

func (d *direct) close() {
	for _, t := range slices.Concat(d.replicas, d.services) {
		t.client.CloseIdleConnections()
	}
}

func (d *direct) read(ctx context.Context, found func(reading)) {
	var scrapes errgroup.Group
	scrapes.SetLimit(parallelScrapes)
	for _, t := range d.targets(ctx, found) {
		scrapes.Go(func() error {
			samples, failure := get(ctx, t.request, parseExposition)
			found(reading{replica: t.name, samples: samples, problem: failure})
			return nil
		})
	}
	_ = scrapes.Wait() // Failures are in the readings.
}

// targets lists each replica once, and reports the DNS names that gave none.
func (d *direct) targets(ctx context.Context, found func(reading)) []target {
	targets := slices.Clone(d.replicas)
	for _, service := range d.services {
		addresses, err := d.resolve(ctx, service)
		if err == nil && len(targets)+len(addresses) > maxReplicas {
			err = fmt.Errorf("its addresses exceed the limit of %d replicas", maxReplicas)
		}
		if err != nil {
			dnsErr, ok := errors.AsType[*net.DNSError](err)
			failure := problem.New("Check the name, and that the service has replicas that are ready.", "%v", err)
			found(reading{replica: service.name, noReplica: ok && dnsErr.IsNotFound, problem: failure})
			continue
		}
		for _, address := range addresses {
			replica := service.at(address)
			sameURL := func(t target) bool { return t.url.Host == replica.url.Host && t.url.String() == replica.url.String() }
			if !slices.ContainsFunc(targets, sameURL) {
				targets = append(targets, replica)
			}
		}
	}
	return targets
}

// resolve uses only one IP version, because a dual-stack replica would be counted twice.
func (d *direct) resolve(ctx context.Context, service target) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, service.app.Timeout)
	defer cancel()
	addresses, err := d.lookUp(ctx, "ip", service.url.Hostname())
	for i, address := range addresses {
		addresses[i] = address.Unmap()
	}
	if slices.ContainsFunc(addresses, netip.Addr.Is4) {
		addresses = slices.DeleteFunc(addresses, netip.Addr.Is6)
	}
	return addresses, err
}

// at returns the service's replica at one address.
func (t target) at(ip netip.Addr) target {
	address := *t.url
	address.Host = net.JoinHostPort(ip.String(), cmp.Or(address.Port(), defaultPorts[address.Scheme]))
	t.host, t.url, t.name = t.url.Host, &address, problem.URL(&address)
	return t
}
