package fakeslack

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/time/rate"
)

const (
	postBurst        = 5
	updatesPerMinute = 50
	longestEditText  = 4000
	largestRequest   = 1 << 20
)

// call is a request to the API or a webhook.
type call struct {
	Channel     string          `json:"channel"`
	Text        string          `json:"text"`
	Blocks      json.RawMessage `json:"blocks"`
	Attachments json.RawMessage `json:"attachments"` // all that Alertmanager sends
	Timestamp   string          `json:"ts"`
	Thread      string          `json:"thread_ts"`
	Broadcast   bool            `json:"reply_broadcast"`
	User        string          `json:"user"`
	UnfurlLinks *bool           `json:"unfurl_links"`
	UnfurlMedia *bool           `json:"unfurl_media"`

	method, token string
	received      time.Time
}

type answer struct {
	OK        bool        `json:"ok"`
	Error     string      `json:"error,omitempty"`
	Needed    string      `json:"needed,omitempty"`
	Channel   string      `json:"channel,omitempty"`
	Timestamp string      `json:"ts,omitempty"`
	Message   *echo       `json:"message,omitempty"`
	URL       string      `json:"url,omitempty"`
	Team      string      `json:"team,omitempty"`
	User      string      `json:"user,omitempty"`
	UserID    string      `json:"user_id,omitempty"`
	Metadata  *complaints `json:"response_metadata,omitempty"`

	retryAfter time.Duration
}

type echo struct {
	Text   string          `json:"text"`
	Blocks json.RawMessage `json:"blocks,omitempty"`
}

type complaints struct {
	Messages []string `json:"messages"`
}

func readCall(w http.ResponseWriter, r *http.Request, method string) (*call, error) {
	c := &call{method: method, received: time.Now(), token: strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")}
	r.Body = http.MaxBytesReader(w, r.Body, largestRequest)
	if r.ContentLength != 0 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		return c, json.NewDecoder(r.Body).Decode(c)
	}
	err, get := r.ParseForm(), r.PostFormValue
	flag := func(name string) *bool {
		if value, err := strconv.ParseBool(get(name)); err == nil {
			return &value
		}
		return nil
	}
	c.token, c.Channel, c.Text, c.Blocks = cmp.Or(c.token, get("token")), get("channel"), get("text"), json.RawMessage(get("blocks"))
	c.Timestamp, c.Thread, c.User = get("ts"), get("thread_ts"), get("user")
	c.Broadcast = get("reply_broadcast") == "true"
	c.UnfurlLinks, c.UnfurlMedia = flag("unfurl_links"), flag("unfurl_media")
	return c, err
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) {
	c, err := readCall(w, r, r.PathValue("method"))
	if err != nil {
		writeJSON(w, answer{Error: "invalid_form_data"})
		return
	}
	if a, ok := s.handle(w, r, c, s.dispatch); ok {
		if a.retryAfter > 0 {
			tooMany(w, a.retryAfter)
		}
		a.OK = a.Error == ""
		writeJSON(w, a)
	}
}

var webhookStatus = map[string]int{
	"invalid_token": http.StatusForbidden, "no_service": http.StatusNotFound,
	"channel_not_found": http.StatusNotFound, "channel_is_archived": http.StatusGone,
}

func (s *Server) serveWebhook(w http.ResponseWriter, r *http.Request) {
	c, err := readCall(w, r, "webhook")
	c.Channel = r.PathValue("channel")
	a, ok := s.handle(w, r, c, func(c *call) answer {
		switch state := s.channel(c.Channel).state; {
		case !strings.HasPrefix(r.URL.Path, s.hookPath):
			return answer{Error: "invalid_token"}
		case s.revoked:
			return answer{Error: "no_service"}
		case err != nil:
			return answer{Error: "invalid_payload"}
		case state == Missing:
			return answer{Error: "channel_not_found"}
		case state == Archived:
			return answer{Error: "channel_is_archived"}
		}
		return s.post(c)
	})
	switch {
	case !ok:
		return
	case a.retryAfter > 0:
		tooMany(w, a.retryAfter)
		a.Error = "rate_limited"
	case a.Error != "":
		w.WriteHeader(cmp.Or(webhookStatus[a.Error], http.StatusBadRequest))
	}
	_, _ = io.WriteString(w, cmp.Or(a.Error, "ok"))
}

func tooMany(w http.ResponseWriter, wait time.Duration) {
	w.Header().Set("Retry-After", strconv.Itoa(int((wait+time.Second-1)/time.Second)))
	w.WriteHeader(http.StatusTooManyRequests)
}

func (s *Server) dispatch(c *call) answer {
	token, scope := s.token, "chat:write"
	if c.method == "apps.connections.open" {
		token, scope = s.appToken, "connections:write"
	}
	switch {
	case c.token == "":
		return answer{Error: "not_authed"}
	case c.token != s.token && c.token != s.appToken:
		return answer{Error: "invalid_auth"}
	case s.revoked:
		return answer{Error: "token_revoked"}
	case c.token != token:
		return answer{Error: "not_allowed_token_type"}
	case c.method == "auth.test":
		return answer{Team: "Stand-in", User: "thumper", UserID: "U0THUMPER"}
	case !slices.Contains(s.scopes, scope):
		return answer{Error: "missing_scope", Needed: scope}
	case c.method == "apps.connections.open":
		return answer{URL: s.socketURL()}
	}
	method, ok := map[string]func(*call) answer{"chat.postMessage": s.post, "chat.update": s.update, "chat.postEphemeral": s.whisper}[c.method]
	switch state := s.channel(c.Channel).state; {
	case !ok:
		return answer{Error: "unknown_method"}
	case c.Channel == "" || state == Missing:
		return answer{Error: "channel_not_found"}
	case state == Archived:
		return answer{Error: "is_archived"}
	case state == NotJoined && !slices.Contains(s.scopes, "chat:write.public"):
		return answer{Error: "not_in_channel"}
	}
	return method(c)
}

func (s *Server) post(c *call) answer {
	in := s.channel(c.Channel)
	if !s.unlimited && !in.posts.Allow() {
		return limited(in.posts)
	}
	read, refusal := readMessage(c)
	if refusal != nil {
		return *refusal
	}
	if c.Thread != "" && s.find(in, c.Thread) == nil {
		return answer{Error: "thread_not_found"}
	}
	s.posted++
	m := &Message{
		Channel: in.name, ChannelID: in.id, Timestamp: fmt.Sprintf("%d.%06d", c.received.Unix(), s.posted),
		Thread: c.Thread, Broadcast: c.Broadcast, Webhook: c.method == "webhook",
		Content: read.Content, First: read.Content, Notifies: read.mentions, Received: c.received,
		Unfurls: c.UnfurlLinks == nil || *c.UnfurlLinks || c.UnfurlMedia == nil || *c.UnfurlMedia,
	}
	s.messages = append(s.messages, m)
	return answer{Channel: in.id, Timestamp: m.Timestamp, Message: &echo{c.Text, c.Blocks}}
}

func (s *Server) update(c *call) answer {
	in := s.channel(c.Channel)
	m := s.find(in, c.Timestamp)
	switch {
	case !s.unlimited && !s.updates.Allow():
		return limited(s.updates)
	case c.Channel != in.id: // a name will not do
		return answer{Error: "channel_not_found"}
	case m == nil:
		return answer{Error: "message_not_found"}
	case m.Webhook:
		return answer{Error: "cant_update_message"}
	case utf8.RuneCountInString(c.Text) > longestEditText:
		return answer{Error: "msg_too_long"}
	}
	read, refusal := readMessage(c)
	if refusal != nil {
		return *refusal
	}
	m.Content, m.Edits = read.Content, append(m.Edits, read.Content)
	return answer{Channel: in.id, Timestamp: m.Timestamp, Message: &echo{c.Text, c.Blocks}}
}

func (s *Server) whisper(c *call) answer {
	if c.User == "" {
		return answer{Error: "user_not_in_channel"}
	}
	s.ephemerals = append(s.ephemerals, Ephemeral{Channel: s.channel(c.Channel).name, User: c.User, Text: c.Text})
	return answer{}
}

func (s *Server) find(in *channel, timestamp string) *Message {
	for _, m := range slices.Backward(s.messages) {
		if m.Timestamp == timestamp && m.ChannelID == in.id {
			return m
		}
	}
	return nil
}

func limited(limiter *rate.Limiter) answer {
	wait := time.Duration((1 - limiter.Tokens()) / float64(limiter.Limit()) * float64(time.Second))
	return answer{Error: "ratelimited", retryAfter: max(wait, time.Second)}
}
