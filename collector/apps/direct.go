package apps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

const (
	parallelScrapes = 32
	textFormat      = "text/plain;version=0.0.4"
)

// direct scrapes the replicas themselves.
type direct struct {
	app      model.App
	fixed    []target
	services []target
	lookUp   func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// target is a replica, or a DNS name that stands for several.
type target struct {
	request
	name    string
	address *url.URL
}

func newDirect(app model.App) (*direct, error) {
	d := &direct{app: app, lookUp: net.DefaultResolver.LookupNetIP}
	if n := len(app.URLs) + len(app.DNS); n == 0 || n > maxReplicas {
		return nil, fmt.Errorf("it needs from 1 to %d addresses", maxReplicas)
	}
	taken := map[string]int{}
	for i, text := range slices.Concat(app.URLs, app.DNS) {
		address, err := url.Parse(text)
		if err != nil {
			return nil, outbound.WithoutURL(err)
		}
		// Requests go to an IP address, and the certificate is still for the name.
		trust := app.TLS
		trust.ServerName = cmp.Or(trust.ServerName, address.Hostname())
		client, err := outbound.Client(trust, app.Timeout)
		if err != nil {
			return nil, err
		}
		t := target{request{app: &d.app, client: client, url: text, accept: textFormat}, shown(address), address}
		taken[t.name]++
		if taken[t.name] > 1 { // they differ only in the query
			t.name += " (" + strconv.Itoa(taken[t.name]) + ")"
		}
		if i < len(app.URLs) {
			d.fixed = append(d.fixed, t)
		} else {
			d.services = append(d.services, t)
		}
	}
	return d, nil
}

func (d *direct) close() {
	for _, t := range slices.Concat(d.fixed, d.services) {
		t.client.CloseIdleConnections()
	}
}

func (d *direct) read(ctx context.Context, found func(reading)) {
	var scrapes errgroup.Group
	scrapes.SetLimit(parallelScrapes)
	for _, t := range d.targets(ctx, found) {
		scrapes.Go(func() error {
			one := reading{replica: t.name}
			one.problem = t.get(ctx, func(body io.Reader) (err error) {
				one.samples, err = parseExposition(body)
				return err
			})
			found(one)
			return nil
		})
	}
	_ = scrapes.Wait() // failures travel in the readings
}

// targets lists each replica once, and reports the names that gave none.
func (d *direct) targets(ctx context.Context, found func(reading)) []target {
	targets := slices.Clone(d.fixed)
	for _, service := range d.services {
		addresses, err := d.resolve(ctx, service.address.Hostname())
		if err == nil && len(targets)+len(addresses) > maxReplicas {
			err = fmt.Errorf("its addresses pass the limit of %d replicas", maxReplicas)
		}
		if err != nil {
			failure, ok := errors.AsType[*net.DNSError](err)
			found(reading{replica: service.name, absent: ok && failure.IsNotFound, problem: &model.Problem{
				Reason: err.Error(), Fix: "Check the name, and that the service has replicas that are ready.",
			}})
			continue
		}
		for _, address := range addresses {
			replica := service.at(address)
			if !slices.ContainsFunc(targets, func(t target) bool { return t.url == replica.url }) {
				targets = append(targets, replica)
			}
		}
	}
	return targets
}

// resolve keeps to one IP version, since a dual-stack replica would be counted twice.
func (d *direct) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, d.app.Timeout)
	defer cancel()
	addresses, err := d.lookUp(ctx, "ip", host)
	for i, address := range addresses {
		addresses[i] = address.Unmap()
	}
	if slices.ContainsFunc(addresses, netip.Addr.Is4) {
		addresses = slices.DeleteFunc(addresses, netip.Addr.Is6)
	}
	return addresses, err
}

// at is the service's replica at one address.
func (t target) at(ip netip.Addr) target {
	address := *t.address
	address.Host = net.JoinHostPort(ip.String(), cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme]))
	t.host, t.url, t.name = t.address.Host, address.String(), shown(&address)
	return t
}
