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

func TestSlackLimitsAreEnforced(t *testing.T) {
	s := fakeslack.New(t)
	s.DisableRateLimits()
	id, timestamp, err := client(s).PostMessage("#a", text("hello"))
	if err != nil {
		t.Fatal(err)
	}
	blocks := func(list string) []slack.MsgOption {
		var set slack.Blocks
		if err := json.Unmarshal([]byte("["+list+"]"), &set); err != nil {
			t.Fatal(err)
		}
		return []slack.MsgOption{slack.MsgOptionBlocks(set.BlockSet...)}
	}
	x := func(n int) string { return strings.Repeat("x", n) }
	section := func(n int) string { return `{"type":"section","text":{"type":"mrkdwn","text":"` + x(n) + `"}}` }
	button := `{"type":"actions","elements":[{"type":"button","action_id":"a","text":{"type":"plain_text","text":"a"},` +
		`"value":"` + x(2001) + `"}]}`
	edit := func(s, timestamp string) []slack.MsgOption {
		return []slack.MsgOption{text(s), slack.MsgOptionUpdate(timestamp)}
	}
	for name, c := range map[string]struct {
		channel string
		options []slack.MsgOption
		want    string
	}{
		"a full section":     {"#a", blocks(section(3000)), ""},
		"a long section":     {"#a", blocks(section(3001)), "invalid_blocks"},
		"51 blocks":          {"#a", blocks(strings.Repeat(section(1)+",", 50) + section(1)), "invalid_blocks"},
		"too much in all":    {"#a", blocks(strings.Repeat(section(3000)+",", 4) + section(1)), "msg_blocks_too_long"},
		"a long value":       {"#a", blocks(button), "invalid_blocks"},
		"nothing":            {"#a", nil, "no_text"},
		"an edit by ID":      {id, edit("a", timestamp), ""},
		"an edit by name":    {"#a", edit("a", timestamp), "channel_not_found"},
		"a long edit":        {id, edit(x(4001), timestamp), "msg_too_long"},
		"an edit of nothing": {id, edit("a", "1.2"), "message_not_found"},
	} {
		_, _, _, err := client(s).SendMessage(c.channel, c.options...)
		failure, _ := errors.AsType[slack.SlackErrorResponse](err)
		if failure.Err != c.want || (err == nil) != (c.want == "") {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestRateLimitAppliesPerChannel(t *testing.T) {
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

func TestMentionsAndMarkupAreDetected(t *testing.T) {
	s := fakeslack.New(t)
	const mixed = "<@U1> @here &lt;!channel&gt; rabbit@channel a_b_c *bold* https://example.com"
	if _, _, err := client(s).PostMessage("#a", text(mixed)); err != nil {
		t.Fatal(err)
	}
	m := s.In("#a")[0]
	wantMentions, wantMarkup := []string{"U1", "here"}, []string{"*bold*", "https://example.com"}
	if !slices.Equal(m.Notifies, wantMentions) || !slices.Equal(m.Markup, wantMarkup) || !m.Unfurls {
		t.Errorf("got %+v", m)
	}
}

func TestHereNotifiesNobodyInAThread(t *testing.T) {
	s := fakeslack.New(t)
	_, first, err := client(s).PostMessage("#a", text("hello"))
	if err != nil {
		t.Fatal(err)
	}
	if _, _, err := client(s).PostMessage("#a", text("<!here> <!channel> <@U1>"), slack.MsgOptionTS(first)); err != nil {
		t.Fatal(err)
	}
	if got := s.Messages()[1].Notifies; !slices.Equal(got, []string{"U1"}) {
		t.Errorf("it notifies %v", got)
	}
}
