package metrics

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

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

// A scrape says its timeout but not its interval, which by default is six times as long.
const (
	timeoutsAtZero = 7
	maxTimeAtZero  = 5 * time.Minute
)

// timeAtZero returns how long a new series is 0 for this client. Only one that scrapes as Prometheus does needs that.
func timeAtZero(r *http.Request) time.Duration {
	timeout, _ := time.ParseDuration(r.Header.Get("X-Prometheus-Scrape-Timeout-Seconds") + "s") // 0 if there is none
	return timeoutsAtZero * min(max(timeout, 0), maxTimeAtZero/timeoutsAtZero)
}

type accountSeries struct {
	family *accountFamily
	queue  model.QueueID
	cause  model.LossCause
}

// accounts renders the accountFamilies of one cluster. PromQL's increase() ignores the first value of a series,
// so a new series is 0 until every scraper has had the time to store that.
type accounts struct {
	mu     sync.Mutex
	starts map[accountSeries]seriesStart
}

type seriesStart struct {
	// scraped is when a scraper first got the series.
	scraped time.Time
	// counted is set once a scraper has got the count. After that, another 0 would make PromQL count it twice.
	counted bool
}

func newAccounts() *accounts { return &accounts{starts: map[accountSeries]seriesStart{}} }

// render returns a block for each of accountFamilies, or none while the cluster cannot be seen.
func (a *accounts) render(r *model.Report, exported []*model.QueueReport, atZero time.Duration) (blocks []block) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !r.Up { // a scraper may miss the 0 meanwhile, so that time starts again
		maps.DeleteFunc(a.starts, func(_ accountSeries, start seriesStart) bool { return !start.counted })
		return nil
	}
	now := time.Now()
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
				if atZero > 0 && a.isNew(s, now, atZero) {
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
	if len(a.starts) > rendered {
		a.forgetEndedSeries(r)
	}
	return blocks
}

// isNew records a scrape of the series, and reports whether its first scrape was less than atZero ago.
func (a *accounts) isNew(s accountSeries, now time.Time, atZero time.Duration) bool {
	start := a.starts[s]
	start.scraped = cmp.Or(start.scraped, now)
	isNew := now.Sub(start.scraped) < atZero
	start.counted = start.counted || !isNew
	a.starts[s] = start
	return isNew
}

// forgetEndedSeries keeps the series that the settings under metrics only hide, because those are not new on return.
func (a *accounts) forgetEndedSeries(r *model.Report) {
	maps.DeleteFunc(a.starts, func(s accountSeries, _ seriesStart) bool {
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
