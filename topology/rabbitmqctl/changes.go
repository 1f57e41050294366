package rabbitmqctl

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	// maxCommandBytes is below the 128 KiB that Linux allows for the argument of sh -c.
	maxCommandBytes = 60_000
	// maxPatternBytes limits the names in one pattern. The broker cannot compile a very long pattern.
	maxPatternBytes = 4000
	// More policies than maxSetPolicies are imported together, because each call of rabbitmqctl takes about a second.
	maxSetPolicies = 3
)

// batch is some findings that one policy fixes, or one finding that needs no policy.
type batch struct {
	policy   model.PolicyChange
	findings []*model.Finding
}

// Combine returns one command that does what the findings' commands do, and how many of the findings it fixes.
// That is fewer than all only if the command would be too long for a shell.
func Combine(findings []*model.Finding) (command string, fixed int) {
	var s script
	for _, b := range batches(findings) {
		if !s.add(b) {
			break
		}
		fixed += len(b.findings)
	}
	return s.String(), fixed
}

// Apply returns the command for one queue's change.
func Apply(c *model.Change) string {
	var s script
	s.addObjects(c)
	if c.Policy.Name != "" {
		s.policies = append(s.policies, c.Policy)
	}
	return s.String()
}

// batches puts together the findings whose queues need the same policy.
func batches(findings []*model.Finding) (all []batch) {
	type key struct {
		vhost, shared, definition string
		priority                  int
	}
	var parts [][]*model.Finding
	index := map[key]int{}
	for _, f := range findings {
		if c := f.Change; c != nil && c.Policy.Name != "" && !c.Alone {
			k := key{c.Policy.Vhost, c.Shared.Name, c.Policy.Definition, c.Policy.Priority}
			if known, ok := index[k]; ok {
				parts[known] = append(parts[known], f)
				continue
			}
			index[k] = len(parts)
		}
		parts = append(parts, []*model.Finding{f})
	}
	for _, part := range parts {
		switch c := part[0].Change; {
		case c == nil:
			all = append(all, batch{findings: part})
		case len(part) > 1 && len(part) == c.SharedBy:
			all = append(all, batch{c.Shared, part})
		default:
			for len(part) > 0 {
				b := firstBatch(part)
				all, part = append(all, b), part[len(b.findings):]
			}
		}
	}
	return all
}

// firstBatch makes one policy that matches exactly the first queues, as many as fit in a pattern.
func firstBatch(findings []*model.Finding) batch {
	var names []string
	for size := 0; len(names) < len(findings) && size < maxPatternBytes; {
		name := findings[len(names)].Queue
		names, size = append(names, name), size+len(name)+1
	}
	p := findings[0].Change.Policy
	if len(names) > 1 {
		// The name depends on the pattern, so the command cannot replace a policy for other queues.
		p.Pattern = ExactNames(names)
		hash := fnv.New64a()
		hash.Write([]byte(p.Pattern))
		p.Name = fmt.Sprintf("queues %016x", hash.Sum64())
	}
	return batch{p, findings[:len(names)]}
}

// script collects the parts of a command.
type script struct {
	queues, bindings, commands []string
	policies                   []model.PolicyChange
	size                       int
}

// add reports whether the batch fits. The first one always does.
func (s *script) add(b batch) bool {
	size := 0
	if b.policy.Name != "" {
		size = len(display.ShellQuote(policyObject(b.policy)))
	}
	for _, f := range b.findings {
		if c := f.Change; c == nil && !slices.Contains(s.commands, f.Command) {
			size += len(f.Command + " && ")
		} else if c != nil && c.Queue+c.Binding != "" {
			size += len(display.ShellQuote(c.Queue + c.Binding))
		}
	}
	if s.size > 0 && s.size+size > maxCommandBytes {
		return false
	}
	s.size += size
	if b.policy.Name != "" {
		s.policies = append(s.policies, b.policy)
	}
	for _, f := range b.findings {
		if f.Change != nil {
			s.addObjects(f.Change)
		} else {
			s.commands = addOnce(s.commands, f.Command)
		}
	}
	return true
}

func (s *script) addObjects(c *model.Change) {
	s.queues, s.bindings = addOnce(s.queues, c.Queue), addOnce(s.bindings, c.Binding)
}

func addOnce(list []string, text string) []string {
	if text == "" || slices.Contains(list, text) {
		return list
	}
	return append(list, text)
}

func (s *script) String() string {
	var policies, commands []string
	for _, p := range s.policies {
		if len(s.policies) > maxSetPolicies {
			policies = append(policies, policyObject(p))
		} else {
			commands = append(commands, setPolicy(p))
		}
	}
	if len(s.queues)+len(s.bindings)+len(policies) > 0 {
		commands = slices.Insert(commands, 0, importObjects(s.queues, s.bindings, policies))
	}
	return strings.Join(append(commands, s.commands...), " && ")
}

func policyObject(p model.PolicyChange) string {
	return string(JSON(struct {
		Vhost      string          `json:"vhost"`
		Name       string          `json:"name"`
		Pattern    string          `json:"pattern"`
		ApplyTo    string          `json:"apply-to"`
		Priority   int             `json:"priority"`
		Definition json.RawMessage `json:"definition"`
	}{p.Vhost, p.Name, p.Pattern, p.ApplyTo, p.Priority, json.RawMessage(p.Definition)}))
}
