package metrics

import (
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"

	"github.com/thumper/thumper/model"
)

// accountFamily is a counter of the account. Few queues need it, so a series exists only once it has counted a message.
type accountFamily struct {
	Family
	// causes are the values of the label cause. It is only "" for a family without that label.
	causes []model.LossCause
	value  func(model.Account, model.LossCause) int64
}

func perAccount(name, help string, value func(model.Account) int64) accountFamily {
	return accountFamily{
		Family{name, help, []string{"cluster", "vhost", "queue"}}, []model.LossCause{""},
		func(a model.Account, _ model.LossCause) int64 { return value(a) },
	}
}

func lossesOf(a model.Account) model.Losses {
	if a.Losses == nil {
		return model.Losses{}
	}
	return *a.Losses
}

var accountFamilies = []accountFamily{
	{
		Family{
			"thumper_queue_lost_total", "Messages that left the queue unfinished and reached no other queue; a lower bound.",
			[]string{"cluster", "vhost", "queue", "cause"},
		},
		model.LossCauses, func(a model.Account, cause model.LossCause) int64 { return lossesOf(a).Totals[cause] },
	},
	perAccount("thumper_queue_dead_lettered_total", "Messages that the broker moved from the queue to another one.",
		func(a model.Account) int64 { return a.DeadLettered }),
	perAccount("thumper_queue_discarded_total", "Dead letters that were purged from a dead-letter queue.",
		func(a model.Account) int64 { return lossesOf(a).Discarded }),
	perAccount("thumper_queue_unexplained_total", "Messages that left the queue, and may have been lost or completed.",
		func(a model.Account) int64 { return lossesOf(a).Unexplained }),
}

// maxScrapers limits the scrapers that a cluster remembers.
const maxScrapers = 1000

// scraperOf returns the address of a client that scrapes as Prometheus does, and "" for any other client.
func scraperOf(r *http.Request) string {
	if r.Header.Get("X-Prometheus-Scrape-Timeout-Seconds") == "" {
		return ""
	}
	host, _, _ := net.SplitHostPort(r.RemoteAddr) // a client without an address is like any other
	return host
}

type accountSeries struct {
	family *accountFamily
	queue  model.QueueID
	cause  model.LossCause
}

// accounts renders the accountFamilies of one cluster. PromQL's increase() ignores the first value of a series, so a
// scraper gets 0 for each series that is new since its last scrape. It gets the count from its next scrape on.
type accounts struct {
	mu sync.Mutex
	// scrapes numbers the scrapes. firstScrape has the first of each series, and lastScrape the last of each scraper.
	scrapes     int64
	firstScrape map[accountSeries]int64
	lastScrape  map[string]int64
}

func newAccounts() *accounts {
	return &accounts{firstScrape: map[accountSeries]int64{}, lastScrape: map[string]int64{}}
}

// render returns a block for each of accountFamilies, or none while the cluster cannot be seen.
func (a *accounts) render(r *model.Report, exported []*model.QueueReport, scraper string) (blocks []block) {
	a.mu.Lock()
	defer a.mu.Unlock()
	previous := a.startScrape(scraper, r.Up)
	if !r.Up {
		return nil
	}
	queues := slices.Concat(withAccountSeries(exported), withAccountSeries(r.Deleted))
	var b blockBuilder
	var labels []byte
	rendered := 0
	for i := range accountFamilies {
		family := &accountFamilies[i]
		for _, q := range queues {
			for _, cause := range family.causes {
				value, s := family.value(q.Account, cause), accountSeries{family, q.Profile.ID, cause}
				if value == 0 {
					continue
				}
				if a.firstScrape[s] == 0 {
					a.firstScrape[s] = a.scrapes
				}
				if a.firstScrape[s] > previous {
					value = 0
				}
				labels = appendQueueLabels(labels[:0], r.Cluster, s.queue)
				if cause != "" {
					labels = appendLabel(labels, "cause", string(cause))
				}
				b.add(family.Name, labels, value)
				rendered++
			}
		}
		blocks = append(blocks, b.flush())
	}
	if len(a.firstScrape) > rendered {
		a.forgetEndedSeries(r)
	}
	return blocks
}

// startScrape returns the scraper's previous scrape. For an unknown scraper it is this one, so that no series is new:
// the scraper may have had the counts at another address, and a 0 would make PromQL count them twice.
func (a *accounts) startScrape(scraper string, up bool) (previous int64) {
	a.scrapes++
	previous, known := a.lastScrape[scraper]
	if !known {
		previous = a.scrapes
		if len(a.lastScrape) == maxScrapers {
			clear(a.lastScrape)
		}
	}
	if scraper != "" && (up || !known) {
		a.lastScrape[scraper] = a.scrapes
	}
	return previous
}

// forgetEndedSeries keeps the series that the settings under metrics only hide, because those are not new on return.
func (a *accounts) forgetEndedSeries(r *model.Report) {
	maps.DeleteFunc(a.firstScrape, func(s accountSeries, _ int64) bool {
		q := r.Queue(s.queue)
		if q == nil {
			q = r.DeletedQueue(s.queue)
		}
		return q == nil || s.family.value(q.Account, s.cause) == 0
	})
}

// withAccountSeries leaves out the queues of drills, which lose messages on purpose.
func withAccountSeries(queues []*model.QueueReport) (picked []*model.QueueReport) {
	for _, q := range queues {
		if (q.Account.Losses != nil || q.Account.DeadLettered > 0) && !q.Profile.Subject.Drill() {
			picked = append(picked, q)
		}
	}
	return picked
}
