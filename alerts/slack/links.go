package slack

import (
	"net/url"
	"strings"

	"github.com/thumper/thumper/model"
)

// Link is a place to go from an alert.
type Link struct{ Label, URL string }

// LinksOf lists an incident's links, the most useful first.
func LinksOf(links model.Links, in *model.Incident) (list []Link) {
	add := func(label, address string) {
		if address = webAddress(address); address != "" {
			list = append(list, Link{label, address})
		}
	}
	if len(in.Findings) == 0 {
		add("Thumper", links.Page(in.Subject))
		return list
	}
	lead := &in.Findings[0].Finding
	for i := 0; i < len(in.Findings) && len(list) == 0; i++ {
		add("Runbook", in.Findings[i].Runbook)
	}
	add("Thumper", links.Page(in.Subject))
	add("Dashboard", links.Dashboard(lead))
	add("RabbitMQ", links.Management(lead))
	add("About "+lead.Rule.String(), lead.Rule.Doc())
	return list
}

// webAddress returns address as a receiver will take it, or "". One bad link would get the whole post refused.
func webAddress(address string) string {
	if len(address) > longestLink {
		return ""
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return ""
	}
	parsed.User = nil
	if address = model.Printable(strings.ReplaceAll(parsed.String(), " ", "%20")); len(address) > longestLink {
		return ""
	}
	return address
}
