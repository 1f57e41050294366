package slack_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

var hostileNames = []string{
	"<!channel>", "@here", "x @channel", "<@U0123>", "<!subteam^S0999|ops>", "*a*", "_a_", "~a~",
	"`a`", "```", "a&amp;b", ":fire:", ":a:b:c:d:",
	"https://evil.example.com/x", "<https://evil.example.com|click>", "a\nb\x1b[2J\u202e",
	"주문", "q?x=1#b", "\xff\xfe", "",
	strings.Repeat("🔥", 63) + "abc", strings.Repeat("<!", 127), strings.Repeat("&", 255),
	strings.Repeat("\x01", 255), strings.Repeat("'", 255),
}

// named puts the name in every field that can hold untrusted text.
func named(name string) model.Incident {
	in := rig.Incident(name, began)
	in.Subject.Vhost, in.Owners, in.Symptoms = name, []string{name}, []model.Subject{in.Subject}
	in.Acknowledged, in.SilencedBy = &model.Acknowledgement{By: name}, nil
	f := &in.Findings[0]
	f.Subject, f.Vhost, f.Cause, f.Fix = in.Subject, name, name, name
	return in
}

// sendEveryKind returns what the incidents look like in every kind of message, edits included.
func (w *workspace) sendEveryKind(text string, incidents []model.Incident) []fakeslack.Message {
	for _, kind := range slices.Concat(startingKinds, replyKinds) {
		post := postOf(kind, incidents...)
		post.Owner, post.Note = text, text
		for i := range incidents {
			post.Audit = append(post.Audit, &incidents[i].Findings[0].Finding)
		}
		w.send(w.webhook, post)
		w.send(w.channel, with(post, func(p *notify.Post) { p.For = text }))
		first := w.send(w.channel, post)
		post.Message = refOf(first)
		if slices.Contains(startingKinds, kind) {
			post.Kind, post.Began = notify.Refreshed, kind
		}
		w.send(w.channel, post)
	}
	return w.Messages()
}

func checkNotFormatted(t *testing.T, name string) {
	deleted := rig.Ended(named(name), now, model.Deleted)
	for _, incidents := range [][]model.Incident{{named(name)}, {named(name), deleted}} {
		for _, m := range newWorkspace(t).sendEveryKind(name, incidents) {
			if len(m.Notifies) > 0 || len(m.Markup) > 0 || m.Unfurls {
				t.Fatalf("%q notifies %v, formats %q, unfurls %v", m.Text, m.Notifies, m.Markup, m.Unfurls)
			}
			for _, link := range m.Links {
				if strings.HasPrefix(link, "https://evil.") {
					t.Fatalf("%q links to %s", m.Text, link)
				}
			}
		}
	}
}

func TestHostileNamesMentionNobodyAndBreakNothing(t *testing.T) {
	for _, name := range hostileNames {
		t.Run(fmt.Sprintf("%.20q", name), func(t *testing.T) { checkNotFormatted(t, name) })
	}
}

func FuzzNames(f *testing.F) {
	f.Add("<!here> *a* @channel _b_")
	f.Fuzz(checkNotFormatted)
}

func TestNamesAndCommandsAreShownAsTheyAre(t *testing.T) {
	w := newWorkspace(t)
	for _, name := range []string{
		"<!channel>", "@here", "*a*", "`a`", "a&amp;b", "https://evil.example.com/x", strings.Repeat("🔥", 63) + "abc",
	} {
		m := w.send(w.channel, postOf(notify.Opened, rig.Incident(name, began)))
		command := "inspect " + display.ShellQuote(name) + "\n"
		if !strings.Contains(m.Shown, name+" · backlog") || !strings.Contains(m.Shown, command) {
			t.Errorf("%q is not intact in:\n%s", name, m.Shown)
		}
	}
}

func TestADigestOf250NamesThemAll(t *testing.T) {
	w := newWorkspace(t)
	m := w.send(w.channel, postOf(notify.Digest, append(many(250), deadLetters("invoices"))...))
	for _, in := range many(250) {
		if !strings.Contains(m.Shown, in.Subject.Name) {
			t.Fatalf("%s is missing from:\n%s", in.Subject.Name, m.Shown)
		}
	}
	if len(m.Buttons) == 0 {
		t.Error("it cannot be acknowledged")
	}
}

var (
	nameInList = regexp.MustCompile(`(?m)(?:^|^• |, )q\d+x`)
	leftOut    = regexp.MustCompile(`(?m)^[Aa]nd ([\d,]+) more`)
)

func TestADigestOfAnySizeAccountsForEveryIncident(t *testing.T) {
	random, w := rand.New(rand.NewPCG(1, 2)), newWorkspace(t)
	for run := range 90 {
		size := []int{2, 9, 11, 40, 250, 600}[run%6]
		if run < 4 {
			size = 5000
		}
		rules := 1 + random.IntN(int(model.RuleCount))
		padding := []string{"", "-orders", strings.Repeat("🔥", 60), strings.Repeat("<!", 120)}[random.IntN(4)]
		post := postOf([]notify.Kind{notify.Digest, notify.AuditDigest, notify.Reminder, notify.FirstStart}[random.IntN(4)])
		for i := range size {
			in := rig.Incident(fmt.Sprintf("q%dx%s", i, padding), began)
			in.Findings[0].Rule = model.Rule(random.IntN(rules))
			in.Severity = []model.Severity{model.Critical, model.Warning}[random.IntN(2)]
			if random.IntN(10) == 0 {
				in = rig.Ended(in, now, model.Recovered)
			}
			post.Incidents, post.Audit = append(post.Incidents, in), append(post.Audit, &in.Findings[0].Finding)
		}
		m := w.send(w.channel, post)
		list := regexp.MustCompile(`(?m)^For example, .*`).ReplaceAllString(m.Shown, "")
		listed, counted := len(nameInList.FindAllString(list, -1)), 0
		for _, match := range leftOut.FindAllStringSubmatch(list, -1) {
			counted += rig.Must(strconv.Atoi(strings.ReplaceAll(match[1], ",", "")))(t)
		}
		page := links.External + "/"
		if post.Kind == notify.AuditDigest {
			page += "audit?owner=" + post.Audit[0].Owner
		} else if slices.ContainsFunc(post.Incidents, func(in model.Incident) bool { return !in.Open() }) {
			page += "history"
		}
		if listed+counted != size || listed == 0 || !slices.Contains(m.Links, page) {
			t.Fatalf("run %d: of %d, %d are named and %d counted, with links %v:\n%s",
				run, size, listed, counted, m.Links, m.Shown)
		}
		w.Delete(m.Timestamp)
	}
}

func TestAnIncidentWithManyFindingsAndLongTextStillFits(t *testing.T) {
	in, long := orders(), strings.Repeat("<&>", 5000)
	f := in.Findings[0]
	f.Summary, f.Cause, f.Fix, f.Command, f.Runbook = long, long, long, "rm "+long, "https://wiki.example.com/"+long
	f.Value, f.Trend = math.Inf(1), []float32{float32(math.NaN()), -1, float32(math.Inf(1))}
	in.Findings = slices.Repeat([]model.TrackedFinding{f}, 300)
	for _, m := range newWorkspace(t).sendEveryKind(long, []model.Incident{in}) {
		if strings.Contains(m.Shown, "rm <") {
			t.Fatal("a command was cut short, and could be run that way")
		}
	}
}

func TestARunbookThatIsNotAWebURLIsLeftOut(t *testing.T) {
	w := newWorkspace(t)
	for runbook, want := range map[string]string{
		"see the wiki": "", "javascript:alert(1)": "",
		"https://u:pw@wiki.example.com/on call?a=b c": "https://wiki.example.com/on%20call?a=b%20c",
	} {
		in := orders()
		in.Findings[0].Runbook = runbook
		m := w.send(w.channel, postOf(notify.Opened, in))
		if strings.Contains(m.Shown, "Runbook") != (want != "") || want != "" && m.Links[0] != want {
			t.Errorf("runbook %q gives links %v", runbook, m.Links)
		}
	}
}

func BenchmarkSend(b *testing.B) {
	for _, size := range []int{1, 250, 5000} {
		post := postOf(notify.Opened, many(size)...)
		b.Run(fmt.Sprintf("describe-%d", size), func(b *testing.B) {
			for b.Loop() {
				render.Text(links, post)
			}
		})
		b.Run(fmt.Sprintf("channel-%d", size), func(b *testing.B) {
			w := newWorkspace(b)
			for b.Loop() {
				w.Delete(rig.Must(w.channel.Send(b.Context(), post))(b).Timestamp)
			}
		})
	}
}
