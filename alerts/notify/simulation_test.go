package notify

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

// The simulation changes breaches, the config and the receivers' health at random, and kills the process.
// It judges only what the receivers accept; see simulation_checks_test.go.

const (
	simulatedRemindAfter   = 12 * time.Minute
	simulatedEscalateAfter = 15 * time.Minute
)

var (
	simulatedKinds  = []model.ReceiverKind{model.SlackChannel, model.SlackWebhook, model.PagerDuty}
	simulatedQueues = []model.Subject{queue("a"), queue("b"), queue("c")}
	simulatedNode   = node("n1")
)

// team is an owner, whatever its name is now.
type team struct {
	id string
	model.Owner
	// acted holds the subjects that it has ever acknowledged or silenced.
	acted map[model.Subject]bool
}

// features are the kinds of event in one run. Some faults show only if other events are absent.
type features struct {
	crashRate                                       float64
	reloads, folding, people, slowAnswers, fullDisk bool
}

type simulation struct {
	*env
	features
	random *rand.Rand
	// teams has the default owner last. teamOf has them by each name and address that they ever had.
	teams  []*team
	teamOf map[string]*team
	// queueOwners says who owns each queue.
	queueOwners map[model.Subject]*team
	faulty      bool
	outage      int
	trace       []string
	counts      *counts
	observations
}

type counts struct {
	crashes, failures, slowReplies, renames, moves, posts, duplicates int
	mentions, leftOpen, shared, reminded, remindedOfFolded            int
}

func TestNotificationsThroughCrashesFaultsAndReloads(t *testing.T) {
	t.Parallel()
	runs, err := strconv.Atoi(os.Getenv("THUMPER_SCENARIOS"))
	if err != nil {
		runs = 1000
	}
	var sum counts
	first, _ := strconv.Atoi(os.Getenv("THUMPER_FIRST_SEED"))
	for seed := range runs {
		newSimulation(t, uint64(first+seed), &sum).play()
	}
	t.Logf("%+v", sum)
	if min(sum.crashes, sum.failures, sum.slowReplies, sum.renames, sum.moves, sum.duplicates, sum.mentions,
		sum.leftOpen, sum.shared, sum.reminded, sum.remindedOfFolded) < 20 {
		t.Fatal("the simulation has too few events to prove anything")
	}
}

func newSimulation(t *testing.T, seed uint64, sum *counts) *simulation {
	random := rand.New(rand.NewPCG(seed, 1))
	maybe := func() bool { return random.IntN(3) > 0 }
	s := &simulation{
		random: random, counts: sum, faulty: true, teamOf: map[string]*team{}, queueOwners: map[model.Subject]*team{},
		features:     features{[]float64{0, 0.002, 0.006, 0.02}[seed%4], maybe(), maybe(), maybe(), maybe(), !maybe()},
		observations: newObservations(),
	}
	for _, id := range []string{"payments", "search", "platform"} {
		owner := &team{id: id, Owner: owner(id), acted: map[model.Subject]bool{}}
		owner.RemindAfter = simulatedRemindAfter
		if id != "platform" {
			owner.EscalateAfter, owner.EscalateTo = simulatedEscalateAfter, "platform"
		}
		for _, kind := range simulatedKinds {
			owner.Receivers = append(owner.Receivers, s.newReceiver(owner, kind))
		}
		s.teams, s.teamOf[id] = append(s.teams, owner), owner
	}
	s.env = newEnv(t, s.owners()...)
	s.logf("seed %d: %+v", seed, s.features)
	s.answer, s.saved, s.dies, s.delay = s.receive, s.recorded, s.crash, s.replyDelay
	s.savesFirst = func() bool { return random.IntN(2) == 0 }
	for _, subject := range simulatedQueues {
		s.queueOwners[subject], s.breaches[subject] = s.teams[0], nil
	}
	s.breaches[simulatedNode] = nil
	return s
}

func (s *simulation) play() {
	for range 40 {
		s.changeSomething()
		s.advance(1, []time.Duration{poll, poll, poll, poll, time.Minute, 3 * time.Minute}[s.random.IntN(6)])
	}
	s.faulty, s.blind, s.memory().full = false, false, false
	s.logf("the faults end")
	s.advance(5, time.Minute)
	s.checkShownOpen()
	calmSince := len(s.posts)
	s.advance(5, 4*time.Minute)
	s.checkRemindedAndEscalated(s.posts[calmSince:])
	s.recover()
	s.advance(3, poll)
	s.advance(3, 4*time.Minute)
	s.checkAllClosed()
}

func (s *simulation) advance(steps int, length time.Duration) {
	for range steps {
		s.recordHealth()
		s.step(length)
		s.recordSeverities()
	}
}

func (s *simulation) changeSomething() {
	subject, someTeam := simulatedQueues[s.random.IntN(len(simulatedQueues))], s.teams[s.random.IntN(2)]
	switch roll := s.random.IntN(100); {
	case roll < 20:
		s.breaches[subject] = nil
	case roll < 45:
		s.breakQueue(subject)
	case roll < 53 && s.folding:
		s.toggleNode()
	case roll < 56:
		s.queueOwners[subject] = someTeam
		s.reconfigure()
	case roll < 59:
		s.outage = s.random.IntN(30)
	case roll < 63 && s.fullDisk:
		s.memory().full = roll == 59
	case roll < 69:
		s.blind = roll == 63
	case roll < 77 && s.reloads:
		s.changeConfig(someTeam)
	case roll < 83 && s.people:
		s.pressButton(s.teams[s.random.IntN(3)], append(simulatedQueues[:3:3], simulatedNode)[s.random.IntN(4)])
	default:
		return
	}
	var breaches []string
	for _, subject := range append(simulatedQueues[:3:3], simulatedNode) {
		for _, f := range s.breaches[subject] {
			breaches = append(breaches, fmt.Sprint(subject.Name, ":", f.Rule, ":", f.Severity, ":", f.Owner))
		}
	}
	s.logf("%v; blind %v, full %v", breaches, s.blind, s.memory().full)
}

func (s *simulation) breach(rule model.Rule, subject model.Subject, owner *team) {
	f := breach(rule, subject, ownedBy(owner.Name), after(time.Duration(s.random.IntN(2))*poll))
	f.ResolveAfter, f.Value = poll, float64(s.random.IntN(100))
	if subject != simulatedNode {
		f.Host = simulatedNode.Name
	}
	if s.random.IntN(2) == 0 {
		critical(&f)
	}
	s.breaches[subject] = append(s.breaches[subject], f)
}

// breakQueue gives the queue one or two breaches. A publisher's breach always belongs to the second team.
func (s *simulation) breakQueue(subject model.Subject) {
	s.breaches[subject] = nil
	for _, rule := range []model.Rule{model.Backlog, model.Stalled}[:1+s.random.IntN(2)] {
		s.breach(rule, subject, s.queueOwners[subject])
	}
	if s.random.IntN(4) == 0 {
		s.breach(model.PublishFailures, subject, s.teams[1])
	}
}

func (s *simulation) toggleNode() {
	if s.breaches[simulatedNode] != nil {
		s.breaches[simulatedNode] = nil
		return
	}
	s.breach(model.NodeDown, simulatedNode, s.teams[2])
	for _, subject := range simulatedQueues[:2] {
		s.breaches[subject] = nil
		s.breach(model.QueueDown, subject, s.queueOwners[subject])
	}
}

func (s *simulation) newReceiver(owner *team, kind model.ReceiverKind) model.Receiver {
	receiver := receiverAt(kind, fmt.Sprint(owner.id, "-channel-", len(s.teamOf)))
	s.teamOf[addressOf(receiver)] = owner
	return receiver
}

// changeConfig renames an owner, or changes where it is notified. Sometimes the process is down meanwhile.
func (s *simulation) changeConfig(owner *team) {
	kind := simulatedKinds[s.random.IntN(len(simulatedKinds))]
	others := slices.DeleteFunc(slices.Clone(owner.Receivers), func(r model.Receiver) bool { return r.Kind == kind })
	switch roll := s.random.IntN(10); {
	case roll < 3 && owner.Notify:
		owner.Name = fmt.Sprint(owner.id, len(s.teamOf))
		s.teamOf[owner.Name] = owner
		s.counts.renames++
	case roll < 4 || !owner.Notify:
		owner.Notify = !owner.Notify
	case roll < 6 && len(others) > 0:
		owner.Receivers = others
	default:
		owner.Receivers = slices.Insert(others, 0, s.newReceiver(owner, kind))
		s.counts.moves++
	}
	s.logf("%s is now %s, notify %v, with %d receivers", owner.id, owner.Name, owner.Notify, len(owner.Receivers))
	s.reconfigure()
}

func (s *simulation) reconfigure() {
	for subject, owner := range s.queueOwners {
		for i := range s.breaches[subject] {
			f := &s.breaches[subject][i]
			if f.Owner = owner.Name; f.Rule == model.PublishFailures {
				f.Owner = s.teams[1].Name
			}
		}
	}
	s.routing = routing()
	s.routing.Owners = s.owners()
	if s.crashRate > 0 && s.random.IntN(3) == 0 {
		s.recordCrash()
		s.restart()
	} else {
		s.reload()
	}
}

func (s *simulation) owners() (owners []model.Owner) {
	for _, owner := range s.teams {
		owners = append(owners, owner.Owner)
	}
	return owners
}

// pressButton does what a button in the team's channel does. The team may have no part in the subject.
func (s *simulation) pressButton(by *team, subject model.Subject) {
	var err error
	if s.random.IntN(2) == 0 {
		err = s.planner.acknowledge(s.now, subject.Key(), by.Name, by.id, "")
	} else {
		which := model.Selector{Subject: subject.Key(), Owners: []string{by.Name}}
		_, err = s.planner.addSilence(s.now, model.Silence{
			Selector: which, By: by.id, Reason: "button", Ends: s.now.Add(time.Hour),
		})
	}
	by.acted[subject] = by.acted[subject] || err == nil
	s.logf("%s presses a button on %s: %v", by.id, subject.Name, err)
}

func (s *simulation) replyDelay(*job) time.Duration {
	if !s.faulty || !s.slowAnswers || s.random.IntN(4) > 0 {
		return 0
	}
	s.counts.slowReplies++
	return time.Duration(1+s.random.IntN(40)) * time.Second
}

// crash is called between any two steps.
func (s *simulation) crash() bool {
	s.recordFired()
	if !s.faulty || s.random.Float64() >= s.crashRate {
		return false
	}
	s.recordCrash()
	return true
}

func (s *simulation) receive(j *job) (accepted bool, err error) {
	accepted = true
	s.outage--
	if s.faulty {
		switch roll := s.random.IntN(100); {
		case roll < 8:
			accepted, err = false, &SendError{RetryAfter: time.Duration(1+roll) * time.Second, Reason: "429"}
		case roll < 14 || s.outage > 0:
			accepted, err = false, &SendError{Reason: "503"}
		case roll < 20:
			accepted, err = roll%2 == 0, &SendError{Failure: Uncertain, Reason: "timed out"}
		}
	}
	if err != nil {
		s.counts.failures++
	}
	s.observe(j, accepted, asSendError(err))
	return accepted, err
}

func (s *simulation) logf(format string, args ...any) {
	s.trace = append(s.trace, s.now.Sub(monday).String()+" "+fmt.Sprintf(format, args...))
}

func (s *simulation) fatalf(format string, args ...any) {
	s.t.Fatalf("%s\n%s\n%s", strings.Join(s.trace, "\n"), s.trace[0], fmt.Sprintf(format, args...))
}
