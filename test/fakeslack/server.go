// Package fakeslack is a fake Slack: the Web API methods that Thumper calls, incoming webhooks and
// Socket Mode, with Slack's limits, errors and rate limits. By default every channel exists and the
// app is a member. SetChannel changes that.
package fakeslack

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

// Message is a message in its current state, after any edits.
type Message struct {
	// Channel is the name with its "#".
	Channel   string
	ChannelID string
	Timestamp string
	// Thread is the Timestamp of the message that this one replies to.
	Thread    string
	Broadcast bool
	Webhook   bool
	// Shared marks the result of Share.
	Shared bool
	Content
	// Notifies lists who was notified when it was posted: IDs, "here" or "channel".
	// An edit notifies nobody, and neither does "here" or "channel" in a thread.
	Notifies []string
	// Unfurls means that Slack was allowed to show previews of its links.
	Unfurls bool
	// First is what was posted, and Edits are the later versions in order.
	First Content
	Edits []Content
	// Received is when the request that posted it arrived.
	Received time.Time
}

// Content is one version of a message.
type Content struct {
	// Text is the top-level text, and Blocks the JSON, both as sent.
	Text   string
	Blocks string
	// Shown is what a reader sees in the channel.
	Shown   string
	Links   []string
	Buttons []Button
	// Markup lists the mrkdwn that Slack would format, except mentions: "*a*", a bare URL.
	Markup []string
	At     time.Time
}

// Contains reports whether a reader would find text in the message or its notification.
func (c Content) Contains(text string) bool {
	return strings.Contains(c.Shown, text) || strings.Contains(c.Text, text)
}

// Button is a button on a message.
type Button struct{ Label, ActionID, Value string }

// Ephemeral is a message that only one user sees.
type Ephemeral struct{ Channel, User, Text string }

// Request is one call, accepted or not.
type Request struct {
	// Method is an API method, or "webhook".
	Method  string
	Channel string
	// Error is Slack's code or the injected fault, and "" for a success.
	Error    string
	Received time.Time
}

// ChannelState says whether the app can post to a channel.
type ChannelState int

// The states of a channel.
const (
	Joined ChannelState = iota
	// NotJoined is a public channel without the app.
	NotJoined
	// Missing does not exist, or is private and without the app.
	Missing
	Archived
)

type channel struct {
	id, name string
	state    ChannelState
	private  bool
	posts    *rate.Limiter
}

// Server is a Slack workspace with one app in it.
type Server struct {
	http                      *httptest.Server
	token, appToken, hookPath string
	closed                    chan struct{}
	close                     func()

	mu         sync.Mutex
	scopes     []string
	revoked    bool
	unlimited  bool
	channels   map[string]*channel // by name and by ID
	updates    *rate.Limiter
	messages   []*Message
	posted     int
	ephemerals []Ephemeral
	requests   []Request
	faults     []*Fault
	sockets    sockets
}

// New starts a server that stops with the test.
func New(t testing.TB) *Server {
	s := Start()
	t.Cleanup(s.Close)
	return s
}

// Start starts a server on loopback. The caller closes it.
func Start() *Server {
	s := &Server{
		token: "xoxb-" + rand.Text(), appToken: "xapp-" + rand.Text(), hookPath: "/services/T0FAKE/" + rand.Text() + "/",
		closed: make(chan struct{}), channels: map[string]*channel{},
		scopes:  []string{"chat:write", "connections:write"},
		updates: rate.NewLimiter(rate.Every(time.Minute/updatesPerMinute), updatesPerMinute),
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/{method}", s.serveAPI)
	mux.HandleFunc("POST /services/{team}/{secret}/{channel}", s.serveWebhook)
	mux.HandleFunc("POST /triggers/{team}/{secret}/{channel}", s.serveWorkflow)
	mux.HandleFunc("POST /workflows/{team}/{secret}/{channel}", s.serveWorkflow)
	mux.HandleFunc("GET /socket", s.serveSocket)
	s.http = httptest.NewServer(mux)
	s.close = sync.OnceFunc(func() {
		close(s.closed)
		s.DropSockets()
		s.http.Close()
	})
	return s
}

// Close stops the server.
func (s *Server) Close() { s.close() }

// APIURL is the value for slack.api_url.
func (s *Server) APIURL() string { return s.http.URL + "/api/" }

// Token is the bot token.
func (s *Server) Token() string { return s.token }

// AppToken is the app-level token, for Socket Mode.
func (s *Server) AppToken() string { return s.appToken }

// WebhookURL is an incoming webhook that posts to the channel.
func (s *Server) WebhookURL(name string) string {
	defer s.lock()()
	return s.http.URL + s.hookPath + s.channel(name).id
}

// WorkflowURL is a Workflow Builder webhook that posts to the channel. kind is "triggers", or the older "workflows".
func (s *Server) WorkflowURL(kind, name string) string {
	return strings.Replace(s.WebhookURL(name), "/services/", "/"+kind+"/", 1)
}

// SetChannel changes the state of a channel.
func (s *Server) SetChannel(name string, state ChannelState) {
	defer s.lock()()
	s.channel(name).state = state
}

// MakePrivate makes a channel private. A press in it then does not have the channel's name.
func (s *Server) MakePrivate(name string) {
	defer s.lock()()
	s.channel(name).private = true
}

// SetScopes replaces the two tokens' scopes, which are initially chat:write and connections:write.
func (s *Server) SetScopes(scopes ...string) {
	defer s.lock()()
	s.scopes = scopes
}

// SetRevoked revokes the tokens and webhooks, or restores them.
func (s *Server) SetRevoked(revoked bool) {
	defer s.lock()()
	s.revoked = revoked
}

// DisableRateLimits lets a test post at any rate.
func (s *Server) DisableRateLimits() {
	defer s.lock()()
	s.unlimited = true
}

// Delete removes a message, as an admin might.
func (s *Server) Delete(timestamp string) {
	defer s.lock()()
	s.messages = slices.DeleteFunc(s.messages, func(m *Message) bool { return m.Timestamp == timestamp })
}

// Messages returns all messages and replies, oldest first.
func (s *Server) Messages() []Message {
	defer s.lock()()
	messages := make([]Message, len(s.messages))
	for i, m := range s.messages {
		messages[i] = *m
	}
	return messages
}

// In returns a channel's messages, without the replies in their threads.
func (s *Server) In(name string) []Message {
	return slices.DeleteFunc(s.Messages(), func(m Message) bool {
		return m.Thread != "" || m.ChannelID != name && m.Channel != "#"+strings.TrimPrefix(name, "#")
	})
}

// Replies returns a message's thread.
func (s *Server) Replies(to Message) []Message {
	return slices.DeleteFunc(s.Messages(), func(m Message) bool { return m.Thread != to.Timestamp })
}

// Ephemerals returns what single users were shown.
func (s *Server) Ephemerals() []Ephemeral {
	defer s.lock()()
	return slices.Clone(s.ephemerals)
}

// Requests returns every call so far.
func (s *Server) Requests() []Request {
	defer s.lock()()
	return slices.Clone(s.requests)
}

func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// channel finds a channel by name or ID, and creates it if it is missing.
func (s *Server) channel(name string) *channel {
	name = strings.TrimPrefix(name, "#")
	if c, ok := s.channels[name]; ok {
		return c
	}
	c := &channel{id: fmt.Sprintf("C%08d", len(s.channels)/2+1), name: "#" + name, posts: rate.NewLimiter(1, postBurst)}
	s.channels[name], s.channels[c.id] = c, c
	return c
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	_ = json.NewEncoder(w).Encode(value) // the caller may have disconnected
}
