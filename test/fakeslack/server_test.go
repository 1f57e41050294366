package fakeslack_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/slack-go/slack"

	"github.com/thumper/thumper/test/fakeslack"
)

func client(s *fakeslack.Server) *slack.Client {
	return slack.New(s.Token(), slack.OptionAPIURL(s.APIURL()))
}

func text(s string) slack.MsgOption { return slack.MsgOptionText(s, false) }

func TestItRefusesWhatSlackRefuses(t *testing.T) {
	s := fakeslack.New(t)
	s.DisableRateLimits()
	id, timestamp, err := client(s).PostMessage("#a", text("hello"))
	if err != nil {
		t.Fatal(err)
	}
	blocks := func(list string) slack.MsgOption {
		var set slack.Blocks
		if err := json.Unmarshal([]byte("["+list+"]"), &set); err != nil {
			t.Fatal(err)
		}
		return slack.MsgOptionBlocks(set.BlockSet...)
	}
	x := func(n int) string { return strings.Repeat("x", n) }
	section := func(n int) string { return `{"type":"section","text":{"type":"mrkdwn","text":"` + x(n) + `"}}` }
	button := `{"type":"actions","elements":[{"type":"button","action_id":"a","text":{"type":"plain_text","text":"a"},"value":"` + x(2001) + `"}]}`
	for name, c := range map[string]struct {
		channel string
		options []slack.MsgOption
		want    string
	}{
		"a full section":     {"#a", []slack.MsgOption{blocks(section(3000))}, ""},
		"a long section":     {"#a", []slack.MsgOption{blocks(section(3001))}, "invalid_blocks"},
		"51 blocks":          {"#a", []slack.MsgOption{blocks(strings.Repeat(section(1)+",", 50) + section(1))}, "invalid_blocks"},
		"too much in all":    {"#a", []slack.MsgOption{blocks(strings.Repeat(section(3000)+",", 4) + section(1))}, "msg_blocks_too_long"},
		"a long value":       {"#a", []slack.MsgOption{blocks(button)}, "invalid_blocks"},
		"nothing":            {"#a", nil, "no_text"},
		"an edit by ID":      {id, []slack.MsgOption{text("a"), slack.MsgOptionUpdate(timestamp)}, ""},
		"an edit by name":    {"#a", []slack.MsgOption{text("a"), slack.MsgOptionUpdate(timestamp)}, "channel_not_found"},
		"a long edit":        {id, []slack.MsgOption{text(x(4001)), slack.MsgOptionUpdate(timestamp)}, "msg_too_long"},
		"an edit of nothing": {id, []slack.MsgOption{text("a"), slack.MsgOptionUpdate("1.2")}, "message_not_found"},
	} {
		_, _, _, err := client(s).SendMessage(c.channel, c.options...)
		if refusal, _ := errors.AsType[slack.SlackErrorResponse](err); refusal.Err != c.want || (err == nil) != (c.want == "") {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestAFloodIsLimitedInItsOwnChannelOnly(t *testing.T) {
	s := fakeslack.New(t)
	var err error
	for i := 0; err == nil && i < 1000; i++ {
		_, _, err = client(s).PostMessage("#a", text("hello"))
	}
	if limited, ok := errors.AsType[*slack.RateLimitedError](err); !ok || limited.RetryAfter <= 0 {
		t.Errorf("got %v", err)
	}
	if _, _, err := client(s).PostMessage("#b", text("hello")); err != nil {
		t.Error(err)
	}
}

func TestItSeesMentionsAndMarkup(t *testing.T) {
	s := fakeslack.New(t)
	if _, _, err := client(s).PostMessage("#a", text("<@U1> @here &lt;!channel&gt; rabbit@channel a_b_c *bold* https://example.com")); err != nil {
		t.Fatal(err)
	}
	if m := s.In("#a")[0]; !slices.Equal(m.Notifies, []string{"U1", "here"}) || !slices.Equal(m.Markup, []string{"*bold*", "https://example.com"}) || !m.Unfurls {
		t.Errorf("got %+v", m)
	}
}
