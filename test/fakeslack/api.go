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
	maxEditText      = 4000
	maxRequestBytes  = 1 << 20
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

type response struct {
	OK        bool              `json:"ok"`
	Error     string            `json:"error,omitempty"`
	Needed    string            `json:"needed,omitempty"`
	Channel   string            `json:"channel,omitempty"`
	Timestamp string            `json:"ts,omitempty"`
	Message   *postedMessage    `json:"message,omitempty"`
	URL       string            `json:"url,omitempty"`
	Team      string            `json:"team,omitempty"`
	User      string            `json:"user,omitempty"`
	UserID    string            `json:"user_id,omitempty"`
	Metadata  *responseMetadata `json:"response_metadata,omitempty"`

	retryAfter time.Duration
}

type postedMessage struct {
	Timestamp string          `json:"ts"`
	Thread    string          `json:"thread_ts,omitempty"`
	Text      string          `json:"text"`
	Blocks    json.RawMessage `json:"blocks,omitempty"`
}

type responseMetadata struct {
	Messages []string `json:"messages"`
}

func readCall(w http.ResponseWriter, r *http.Request, method string) (*call, error) {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	c := &call{method: method, received: time.Now(), token: token}
	r.Body = http.MaxBytesReader(w, r.Body, maxRequestBytes)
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
	c.token, c.Channel = cmp.Or(c.token, get("token")), get("channel")
	c.Text, c.Blocks = get("text"), json.RawMessage(get("blocks"))
	c.Timestamp, c.Thread, c.User = get("ts"), get("thread_ts"), get("user")
	c.Broadcast = get("reply_broadcast") == "true"
	c.UnfurlLinks, c.UnfurlMedia = flag("unfurl_links"), flag("unfurl_media")
	return c, err
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) {
	c, err := readCall(w, r, r.PathValue("method"))
	if err != nil {
		writeJSON(w, response{Error: "invalid_form_data"})
		return
	}
	if a, ok := s.handle(w, r, c, s.dispatch); ok {
		if a.retryAfter > 0 {
			writeRateLimit(w, a.retryAfter)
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
	a, ok := s.handle(w, r, c, func(c *call) response {
		state := s.channel(c.Channel).state
		switch {
		case !strings.HasPrefix(r.URL.Path, s.hookPath):
			return response{Error: "invalid_token"}
		case s.revoked:
			return response{Error: "no_service"}
		case err != nil:
			return response{Error: "invalid_payload"}
		case state == Missing:
			return response{Error: "channel_not_found"}
		case state == Archived:
			return response{Error: "channel_is_archived"}
		}
		return s.post(c)
	})
	switch {
	case !ok:
		return
	case a.retryAfter > 0:
		writeRateLimit(w, a.retryAfter)
		a.Error = "rate_limited"
	case a.Error != "":
		w.WriteHeader(cmp.Or(webhookStatus[a.Error], http.StatusBadRequest))
	}
	_, _ = io.WriteString(w, cmp.Or(a.Error, "ok"))
}

// serveWorkflow is a Workflow Builder webhook. Its workflow posts the variable "text".
func (s *Server) serveWorkflow(w http.ResponseWriter, r *http.Request) {
	c, err := readCall(w, r, "webhook")
	c.Channel, c.Blocks = r.PathValue("channel"), nil
	a, ok := s.handle(w, r, c, func(c *call) response {
		if err != nil {
			return response{Error: "invalid_payload"}
		}
		return s.post(c)
	})
	switch {
	case !ok:
		return
	case a.retryAfter > 0:
		writeRateLimit(w, a.retryAfter)
	case a.Error != "":
		w.WriteHeader(http.StatusBadRequest)
	case strings.HasPrefix(r.URL.Path, "/workflows/"): // the older kind answers with no body
		return
	}
	writeJSON(w, response{OK: a.Error == "", Error: a.Error})
}

func writeRateLimit(w http.ResponseWriter, wait time.Duration) {
	w.Header().Set("Retry-After", strconv.Itoa(int((wait+time.Second-1)/time.Second)))
	w.WriteHeader(http.StatusTooManyRequests)
}

func (s *Server) dispatch(c *call) response {
	token, scope := s.token, "chat:write"
	if c.method == "apps.connections.open" {
		token, scope = s.appToken, "connections:write"
	}
	switch {
	case c.token == "":
		return response{Error: "not_authed"}
	case c.token != s.token && c.token != s.appToken:
		return response{Error: "invalid_auth"}
	case s.revoked:
		return response{Error: "token_revoked"}
	case c.token != token:
		return response{Error: "not_allowed_token_type"}
	case c.method == "auth.test":
		return response{Team: "Stand-in", User: "thumper", UserID: "U0THUMPER"}
	case !slices.Contains(s.scopes, scope):
		return response{Error: "missing_scope", Needed: scope}
	case c.method == "apps.connections.open":
		return response{URL: s.socketURL()}
	}
	methods := map[string]func(*call) response{
		"chat.postMessage": s.post, "chat.update": s.update, "chat.postEphemeral": s.postEphemeral,
	}
	method, ok := methods[c.method]
	state := s.channel(c.Channel).state
	switch {
	case !ok:
		return response{Error: "unknown_method"}
	case c.Channel == "" || state == Missing:
		return response{Error: "channel_not_found"}
	case state == Archived && c.method == "chat.update":
		return response{Error: "is_inactive"}
	case state == Archived:
		return response{Error: "is_archived"}
	case state == NotJoined && !slices.Contains(s.scopes, "chat:write.public"):
		return response{Error: "not_in_channel"}
	}
	return method(c)
}

func (s *Server) post(c *call) response {
	ch := s.channel(c.Channel)
	if !s.unlimited && !ch.posts.Allow() {
		return limited(ch.posts)
	}
	parsed, failure := parseMessage(c)
	if failure != nil {
		return *failure
	}
	if c.Thread != "" && s.find(ch, c.Thread) == nil {
		c.Thread, c.Broadcast = "", false // a reply to a deleted message is posted in the channel
	}
	if c.Thread != "" {
		parsed.mentions = slices.DeleteFunc(parsed.mentions, func(id string) bool {
			return id == "here" || id == "channel" || id == "everyone"
		})
	}
	s.posted++
	m := &Message{
		Channel: ch.name, ChannelID: ch.id, Timestamp: fmt.Sprintf("%d.%06d", c.received.Unix(), s.posted),
		Thread: c.Thread, Broadcast: c.Broadcast, Webhook: c.method == "webhook",
		Content: parsed.Content, First: parsed.Content, Notifies: parsed.mentions, Received: c.received,
		Unfurls: c.UnfurlLinks == nil || *c.UnfurlLinks || c.UnfurlMedia == nil || *c.UnfurlMedia,
	}
	s.messages = append(s.messages, m)
	return accepted(m, c)
}

func (s *Server) update(c *call) response {
	ch := s.channel(c.Channel)
	m := s.find(ch, c.Timestamp)
	switch {
	case !s.unlimited && !s.updates.Allow():
		return limited(s.updates)
	case c.Channel != ch.id: // Slack accepts only an ID here
		return response{Error: "channel_not_found"}
	case m == nil:
		return response{Error: "message_not_found"}
	case m.Webhook:
		return response{Error: "cant_update_message"}
	case utf8.RuneCountInString(c.Text) > maxEditText:
		return response{Error: "msg_too_long"}
	}
	parsed, failure := parseMessage(c)
	if failure != nil {
		return *failure
	}
	m.Content, m.Edits = parsed.Content, append(m.Edits, parsed.Content)
	return accepted(m, c)
}

func accepted(m *Message, c *call) response {
	posted := &postedMessage{Timestamp: m.Timestamp, Thread: m.Thread, Text: c.Text, Blocks: c.Blocks}
	return response{Channel: m.ChannelID, Timestamp: m.Timestamp, Message: posted}
}

func (s *Server) postEphemeral(c *call) response {
	if c.User == "" {
		return response{Error: "user_not_in_channel"}
	}
	s.ephemerals = append(s.ephemerals, Ephemeral{Channel: s.channel(c.Channel).name, User: c.User, Text: c.Text})
	return response{}
}

func (s *Server) find(ch *channel, timestamp string) *Message {
	for _, m := range slices.Backward(s.messages) {
		if m.Timestamp == timestamp && m.ChannelID == ch.id {
			return m
		}
	}
	return nil
}

func limited(limiter *rate.Limiter) response {
	wait := time.Duration((1 - limiter.Tokens()) / float64(limiter.Limit()) * float64(time.Second))
	return response{Error: "ratelimited", retryAfter: max(wait, time.Second)}
}
