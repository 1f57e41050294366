package slack

import (
	"net/url"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// Link is a place to go from an alert.
type Link struct{ Label, URL string }

// LinksOf lists an incident's links, the most useful first.
func LinksOf(links model.Links, in *model.Incident) (list []Link) {
	add := func(label, address string) {
		address = webAddress(address)
		if address != "" {
			list = append(list, Link{label, address})
		}
	}
	if len(in.Findings) == 0 {
		add("Thumper", display.PageURL(links, in.Subject))
		return list
	}
	lead := &in.Findings[0].Finding
	for i := 0; i < len(in.Findings) && len(list) == 0; i++ {
		add("Runbook", in.Findings[i].Runbook)
	}
	add("Thumper", display.PageURL(links, in.Subject))
	add("Dashboard", display.DashboardURL(links, lead))
	add("RabbitMQ", display.ManagementURL(links, lead))
	add("About "+lead.Rule.String(), display.RuleURL(lead.Rule))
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
	address = display.Printable(strings.ReplaceAll(parsed.String(), " ", "%20"))
	if len(address) > longestLink {
		return ""
	}
	return address
}
