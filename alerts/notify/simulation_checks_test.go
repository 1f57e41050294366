package notify

import (
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/model"
)

// feed is what one address receives about one team's part of one subject.
type feed struct {
	receiver      model.ReceiverKind
	address, team string
	subject       model.Subject
	// alert tells apart the alerts that a stateful receiver holds.
	alert string
}

// feedState is what a feed shows, and how many duplicate posts are acceptable there.
type feedState struct {
	open, everOpen bool
	// escalated means that the latest opening was an escalation. severity is that of the latest post.
	escalated      bool
	severity       model.Severity
	allowedRepeats int
	// confirmed means that the latest opening or resolution is known to have arrived.
	// Once that is recorded, no repeat is allowed.
	confirmed bool
	// unsaved means that a post was sent while the disk was full. If we crash before there
	// is room, it is forgotten: no later process can know what the address shows.
	unsaved, forgotten bool
	// leftOpen means that the default owner was told that it is still open.
	leftOpen bool
}

// mentioned identifies who was mentioned about what, at any address.
type mentioned struct {
	reader, team string
	receiver     model.ReceiverKind
	subject      model.Subject
}

type lastMention struct {
	at    time.Time
	rules model.RuleSet
}

// observations are what the simulation has seen from outside the planner.
type observations struct {
	feeds    map[feed]*feedState
	mentions map[mentioned]lastMention
	// due holds, for any owner, what has fired and is not posted yet; true once the ledger has it.
	due     map[feed]bool
	wasOpen map[model.Subject]bool
	// healthy holds the rules that each subject was seen not to breach at each time.
	healthy map[subjectAt]model.RuleSet
	// notCritical holds when each team's part of a subject was last open as a warning.
	notCritical map[feed]time.Time
	// unrecorded are the feeds of posts since the last write.
	unrecorded []feed
}

func newObservations() observations {
	return observations{
		feeds: map[feed]*feedState{}, mentions: map[mentioned]lastMention{}, due: map[feed]bool{},
		wasOpen: map[model.Subject]bool{}, healthy: map[subjectAt]model.RuleSet{}, notCritical: map[feed]time.Time{},
	}
}

func (s *simulation) state(at feed) *feedState {
	if s.feeds[at] == nil {
		s.feeds[at] = &feedState{}
	}
	return s.feeds[at]
}

// anyFeed reports whether some feed of the subject satisfies the condition.
func (s *simulation) anyFeed(subject model.Subject, is func(feed, *feedState) bool) bool {
	for at, r := range s.feeds {
		if at.subject == subject && is(at, r) {
			return true
		}
	}
	return false
}

func (s *simulation) recordHealth() {
	for subject, breaches := range s.breaches {
		kept := model.AllRules
		for _, f := range breaches {
			kept &^= model.Rules(f.Rule)
		}
		if !s.blind {
			s.healthy[subjectAt{subject, s.now.UnixNano()}] = kept
		}
	}
}

func (s *simulation) recordSeverities() {
	for _, incident := range s.tracker.Incidents() {
		worst := map[string]model.Severity{}
		for f := range unresolved(&incident) {
			id := s.teamOf[f.Owner].id
			worst[id] = model.Worse(worst[id], f.Severity)
		}
		for id, severity := range worst {
			if severity != model.Critical {
				s.notCritical[feed{team: id, subject: incident.Subject}] = s.now
			}
		}
	}
}

// recordFired is only for runs in which nothing may rightly keep an incident from being posted.
func (s *simulation) recordFired() {
	if s.reloads || s.folding || s.people {
		return
	}
	open := map[model.Subject]bool{}
	for _, incident := range s.tracker.Incidents() {
		open[incident.Subject] = open[incident.Subject] || incident.Open()
	}
	for subject, isOpen := range open {
		for _, kind := range simulatedKinds {
			at := feed{receiver: kind, subject: subject}
			showsOpen := func(other feed, r *feedState) bool { return other.receiver == kind && r.open }
			if _, due := s.due[at]; isOpen && !s.wasOpen[subject] && !due && !s.anyFeed(subject, showsOpen) {
				s.due[at] = false
			}
		}
	}
	s.wasOpen = open
}

func (s *simulation) recordCrash() {
	s.logf("crash")
	s.counts.crashes++
	for _, request := range s.slow {
		s.observe(request.job, s.random.IntN(2) == 0, &SendError{Failure: Uncertain, Reason: "in flight"})
	}
	for _, at := range s.unrecorded {
		r := s.state(at)
		r.allowedRepeats++
		r.forgotten = r.forgotten || r.unsaved
	}
	if s.memory().full || !s.planner.storeWorks {
		clear(s.mentions)
	}
	l, err := decodeLedger(store.Loaded{Records: s.memory().records})
	check(s.t, err)
	// The next process cannot learn whether a request that had started was made.
	for _, d := range l.deliveries {
		if d.Receiver != "" && (d.State == opening || d.State == resolving) {
			s.state(feed{d.Receiver, d.Address, s.teamOf[d.For].id, d.Subject, d.Alert.Owner + d.Alert.For}).allowedRepeats++
		}
	}
	// What fired in the instant before is forgotten, and fires again if it still breaches.
	for at, saved := range s.due {
		if !saved {
			delete(s.due, at)
		}
	}
	s.unrecorded, s.wasOpen = nil, map[model.Subject]bool{}
	for _, saved := range l.subjects {
		s.wasOpen[saved.Subject] = !saved.Episode.Opened.IsZero()
	}
}

func (s *simulation) recorded() {
	for _, at := range s.unrecorded {
		r := s.state(at)
		if r.unsaved = false; r.confirmed {
			r.allowedRepeats = 0
		}
	}
	s.unrecorded = nil
	for at := range s.due {
		s.due[at] = true
	}
}

// observe is called for each request.
func (s *simulation) observe(j *job, accepted bool, failure *SendError) {
	post := sentTo(j)
	if post.receiver == "" { // the log
		return
	}
	if j.edited == nil {
		s.logf("%s at %s for %q: accepted %v, %v. %s", post, post.address, post.For, accepted, failure, post.Note)
	}
	if post.Message.Channel != "" && post.Message.Channel != post.address {
		s.fatalf("%s is about a message at another address", post)
	}
	incidents, justified := post.Incidents, false
	if post.For != "" {
		incidents = incidents[:1]
	}
	for i := range incidents {
		at := s.feedOf(post, i)
		r, uncertain := s.state(at), failure != nil && failure.Failure == Uncertain
		switch {
		case post.Kind == LeftOpen:
			s.observeLeftOpen(post, at, accepted)
			continue
		case j.edited != nil:
			s.checkOwnership(post, at, i)
			continue
		case accepted:
			s.checkOwnership(post, at, i)
			justified = post.Mention && s.checkMention(post, at, i) || justified
			s.checkPost(post, at, &incidents[i])
		}
		if !startsMessage(j.kind) && j.kind != Reopened && j.kind != Resolved {
			continue
		}
		if accepted {
			s.unrecorded, r.confirmed = append(s.unrecorded, at), failure == nil
		}
		if uncertain {
			r.allowedRepeats++
			r.confirmed = false
		}
	}
	if accepted && post.Mention && j.edited == nil && !justified {
		s.fatalf("%s repeats a mention within %s", post, mentionPeriod)
	}
}

func (s *simulation) feedOf(post sentPost, i int) feed {
	at := feed{receiver: post.receiver, address: post.address, subject: post.Incidents[i].Subject}
	if at.team = s.teamOf[post.Incidents[i].Owners[0]].id; post.For != "" {
		at.team = s.teamOf[post.For].id
	}
	if post.Alerts != nil {
		at.alert = post.Alerts[i].Owner + post.Alerts[i].For
	}
	return at
}

func (s *simulation) observeLeftOpen(post sentPost, about feed, accepted bool) {
	if s.teamOf[post.address].id != "platform" || post.Mention {
		s.fatalf("%s should go to the default owner, without a mention", post)
	}
	for at, r := range s.feeds {
		r.leftOpen = r.leftOpen || accepted && at.subject == about.subject
	}
}

// checkOwnership asserts that a team gets, acknowledges and silences only its own findings.
func (s *simulation) checkOwnership(post sentPost, at feed, i int) {
	reader, incident := s.teamOf[post.address].id, &post.Incidents[i]
	// The default owner gets escalations.
	if reader != at.team && reader != "platform" {
		s.fatalf("%s gives %s a finding of %s", post, reader, at.team)
	}
	own := post.Incidents[i : i+1]
	if post.For != "" {
		own = post.Incidents[1:]
	}
	for _, incident := range own {
		for _, f := range incident.Findings {
			if s.teamOf[f.Owner].id != at.team {
				s.fatalf("%s mixes findings of %s and %s", post, f.Owner, at.team)
			}
		}
	}
	if ack := incident.Acknowledged; ack != nil && ack.By != at.team {
		s.fatalf("%s has acknowledged %v", ack.By, at)
	}
	if silence := incident.SilencedBy; silence != nil && silence.By != at.team {
		s.fatalf("%s has silenced %v", silence.By, at)
	}
}

// checkMention reports whether the incident is a reason for the post's mention.
func (s *simulation) checkMention(post sentPost, at feed, i int) bool {
	incident := &post.Incidents[i]
	if !incident.Open() || incident.Severity != model.Critical || incident.SilencedBy != nil {
		return false
	}
	s.counts.mentions++
	key := mentioned{s.teamOf[post.address].id, at.team, at.receiver, at.subject}
	last, this, newFailure := s.mentions[key], lastMention{at: post.At}, false
	for f := range unresolved(incident) {
		this.rules |= model.Rules(f.Rule)
		newFailure = newFailure || f.Severity == model.Critical && !last.rules.Has(f.Rule) && f.Rule != model.Backlog
	}
	if post.At.Before(last.at) {
		return true // it was slow, and the later one has been checked
	}
	if post.At.Sub(last.at) < mentionPeriod {
		this.rules |= last.rules
	}
	s.mentions[key] = this
	r := s.state(at)
	rose := r.severity != model.Critical || s.notCritical[feed{team: at.team, subject: at.subject}].After(last.at)
	return post.At.Sub(last.at) >= mentionPeriod || newFailure || r.open && rose
}

func (s *simulation) checkPost(post sentPost, at feed, incident *model.Incident) {
	s.counts.posts++
	r, kind, stateful := s.state(at), post.Kind, at.receiver == model.PagerDuty
	opens := startsMessage(kind) || kind == Reopened || kind == Digest && !strings.HasPrefix(post.Note, "These")
	notHealthy := func(f model.TrackedFinding) bool {
		return !s.healthy[subjectAt{at.subject, f.Ended.UnixNano()}].Has(f.Rule)
	}
	switch {
	case incident.Ending == model.Recovered && slices.ContainsFunc(incident.Findings, notHealthy):
		s.fatalf("%v is said to have recovered while it had not", at)
	case !opens && kind != Missed && !r.everOpen && !stateful:
		s.fatalf("%v got a reply before any opening", at)
	case opens && incident.Open() && r.open && !stateful, kind == Resolved && !r.open && !stateful:
		// A stateful receiver merges repeats itself.
		r.allowedRepeats--
		if r.allowedRepeats < 0 && !r.forgotten {
			s.fatalf("%v got a duplicate that nothing explains", at)
		}
		s.counts.duplicates++
	}
	if opens || !incident.Open() {
		r.open, r.leftOpen = incident.Open(), false
		r.unsaved = r.unsaved || s.memory().full || !s.planner.storeWorks
	}
	if opens {
		r.escalated = strings.Contains(post.Note, "has not acknowledged")
	}
	r.everOpen, r.severity = true, incident.Severity
	// A late resolution does not report the reopening that followed it.
	if r.open || !s.wasOpen[at.subject] {
		delete(s.due, feed{receiver: at.receiver, subject: at.subject})
	}
}

// eachUnattended calls check for each finding that fires, and that its team has not acknowledged or silenced.
// shownAt is the subject of the message that the team gets about it.
func (s *simulation) eachUnattended(check func(owner *team, f model.TrackedFinding, shownAt []model.Subject)) {
	for _, incident := range s.tracker.Incidents() {
		shownAt := []model.Subject{incident.Subject}
		if incident.FoldedInto != nil {
			shownAt = append(shownAt, *incident.FoldedInto)
		}
		if incident.Open() && len(incident.Owners) > 1 {
			s.counts.shared++
		}
		for f := range unresolved(&incident) {
			owner := s.teamOf[f.Owner]
			if owner.Notify && !slices.ContainsFunc(shownAt, func(at model.Subject) bool { return owner.acted[at] }) {
				check(owner, *f, shownAt)
			}
		}
	}
}

// checkShownOpen asserts that every breach is open at each of its owner's addresses, and only once in PagerDuty.
func (s *simulation) checkShownOpen() {
	s.eachUnattended(func(owner *team, f model.TrackedFinding, shownAt []model.Subject) {
		for _, receiver := range owner.Receivers {
			shown, forgotten := map[model.Subject]int{}, false
			for at, r := range s.feeds {
				if at.address == addressOf(receiver) && at.team == owner.id && slices.Contains(shownAt, at.subject) {
					if forgotten = forgotten || r.forgotten; r.open {
						shown[at.subject]++
					}
				}
			}
			if !forgotten && (len(shown) == 0 || shown[f.Subject] > 1) {
				s.fatalf("%s on %s is open %d times in %s of %s", f.Rule, f.Subject.Name, shown[f.Subject], receiver.Kind, owner.id)
			}
		}
	})
}

// checkRemindedAndEscalated gets the posts of a time without changes that is longer than both delays.
func (s *simulation) checkRemindedAndEscalated(posts []sentPost) {
	s.eachUnattended(func(owner *team, f model.TrackedFinding, shownAt []model.Subject) {
		if f.Severity != model.Critical {
			return
		}
		for _, receiver := range owner.Receivers {
			reminds := func(post sentPost) bool {
				return post.address == addressOf(receiver) && post.Mention && slices.ContainsFunc(post.Incidents,
					func(incident model.Incident) bool { return slices.Contains(shownAt, incident.Subject) })
			}
			if receiver.Kind != model.PagerDuty && !slices.ContainsFunc(posts, reminds) {
				s.fatalf("%s got no reminder of %s in %s", owner.id, f.Subject.Name, receiver.Kind)
			}
		}
		s.counts.reminded++
		s.counts.remindedOfFolded += len(shownAt) - 1
		escalated := func(subject model.Subject) bool {
			return s.anyFeed(subject, func(at feed, r *feedState) bool {
				return at.team == owner.id && (r.forgotten || r.open && r.escalated && s.teamOf[at.address].id == "platform")
			})
		}
		if owner.EscalateTo != "" && !slices.ContainsFunc(shownAt, escalated) {
			s.fatalf("%s of %s was not escalated", f.Subject.Name, owner.id)
		}
	})
}

// checkAllClosed asserts that everything was posted, and is closed at the address where it was opened.
func (s *simulation) checkAllClosed() {
	for at := range s.due {
		s.fatalf("%v fired, and was never posted", at)
	}
	for at, r := range s.feeds {
		configured := slices.ContainsFunc(s.teamOf[at.address].Receivers,
			func(receiver model.Receiver) bool { return addressOf(receiver) == at.address })
		credentialGone := !configured && at.receiver != model.SlackChannel && s.crashRate > 0
		switch {
		case !r.open || r.forgotten:
		case credentialGone && r.leftOpen:
			s.counts.leftOpen++
		default:
			s.fatalf("%v was never resolved", at)
		}
	}
}
