package topology

import "github.com/thumper/thumper/model"

// Route follows a message with a known key, or with any key.
func (g *graph) Route(from model.ExchangeID, routingKey model.Maybe[string]) model.Route {
	v := g.vhosts[from.Vhost]
	if v == nil || v.topology == nil {
		return unknownRoute(model.Some(from.Name), notRead)
	}
	k := anyKey
	if routingKey.Known {
		k = key{text: routingKey.Value}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return v.newWalker().walk(from.Name, []key{k}).Route
}

// Exchange returns an exchange and the name of its alternate exchange. It returns nil if the exchange is not listed.
func (g *graph) Exchange(id model.ExchangeID) (*model.Exchange, model.Maybe[string]) {
	if v := g.vhosts[id.Vhost]; v != nil {
		if x := v.exchanges[id.Name]; x != nil && x.Type != "" {
			return x.Exchange, x.alternate
		}
	}
	return nil, model.Maybe[string]{}
}
