package fakeslack

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"
)

const (
	maxSockets   = 10
	pingInterval = 5 * time.Second
	// ackTimeout is more than Slack's 3 s, so that a busy machine fails no test.
	ackTimeout = 30 * time.Second
)

type sockets struct {
	tickets []string
	open    []*socket
	presses int
}

type socket struct {
	conn *websocket.Conn
	// pressing lets one press at a time wait for its acknowledgement.
	pressing sync.Mutex
	acked    chan string
	done     chan struct{}
}

// socketURL returns a URL that is valid for one connection.
func (s *Server) socketURL() string {
	ticket := rand.Text()
	s.sockets.tickets = append(s.sockets.tickets, ticket)
	return "ws" + strings.TrimPrefix(s.http.URL, "http") + "/socket?ticket=" + ticket
}

func (s *Server) redeemTicket(ticket string) bool {
	defer s.lock()()
	i := slices.Index(s.sockets.tickets, ticket)
	if i >= 0 {
		s.sockets.tickets = slices.Delete(s.sockets.tickets, i, i+1)
	}
	return i >= 0 && len(s.sockets.open) < maxSockets
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	if !s.redeemTicket(r.FormValue("ticket")) {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	conn, err := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	// If this write fails, the first read fails too.
	_ = conn.WriteMessage(websocket.TextMessage, []byte(`{"type":"hello","num_connections":1}`))
	sock := &socket{conn: conn, acked: make(chan string, 16), done: make(chan struct{})}
	s.mu.Lock()
	s.sockets.open = append(s.sockets.open, sock)
	s.mu.Unlock()
	go sock.ping(s.closed)
	sock.read()
	defer s.lock()()
	s.sockets.open = slices.DeleteFunc(s.sockets.open, func(other *socket) bool { return other == sock })
}

func (sock *socket) read() {
	defer close(sock.done)
	for {
		var ack struct {
			Envelope string `json:"envelope_id"`
		}
		if sock.conn.ReadJSON(&ack) != nil {
			return
		}
		select {
		case sock.acked <- ack.Envelope:
		default:
		}
	}
}

func (sock *socket) ping(closed <-chan struct{}) {
	defer func() { _ = sock.conn.Close() }()
	for sock.conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(ackTimeout)) == nil {
		select {
		case <-time.After(pingInterval):
		case <-sock.done:
			return
		case <-closed:
			return
		}
	}
}

// Sockets counts the open Socket Mode connections.
func (s *Server) Sockets() int {
	defer s.lock()()
	return len(s.sockets.open)
}

// DropSockets closes every Socket Mode connection.
func (s *Server) DropSockets() {
	defer s.lock()()
	for _, sock := range s.sockets.open {
		_ = sock.conn.Close()
	}
	s.sockets.open = nil
}

// UserID is the ID of the user with that name.
func UserID(name string) string { return "U" + strings.ToUpper(name) }

const (
	pressEnvelope = `{"type": "interactive", "envelope_id": %q, "accepts_response_payload": false, "payload": %s}`
	pressPayload  = `{"type": "block_actions", "user": {"id": %q, "username": %[2]q, "name": %[2]q},
	"channel": {"id": %[3]q, "name": %[4]q},
	"container": {"type": %[5]q, "channel_id": %[3]q, "message_ts": %[6]q, "thread_ts": %[7]q},
	"actions": [{"type": "button", "block_id": "b1", "action_id": %[8]q, "value": %[9]q, "action_ts": "%[10]d.%06[11]d"}]}`
)

// Share returns a message as it appears when a user shares it to another channel: as an attachment.
func (s *Server) Share(m Message, to string) Message {
	defer s.lock()()
	ch := s.channel(to)
	m.Channel, m.ChannelID, m.Thread, m.Shared = ch.name, ch.id, "", true
	return m
}

// Press simulates the named user pressing the first button whose label starts with label.
// It waits for the app to acknowledge the envelope.
func (s *Server) Press(m Message, label, user string) error {
	payload, err := s.Payload(m, label, user)
	if err != nil {
		return err
	}
	return s.Deliver(payload)
}

// Payload returns the event of a press. Deliver it twice to simulate an event that Slack repeats.
func (s *Server) Payload(m Message, label, user string) (string, error) {
	i := slices.IndexFunc(m.Buttons, func(b Button) bool { return strings.HasPrefix(b.Label, label) })
	if i < 0 {
		return "", fmt.Errorf("the message has no button %q, only %v", label, m.Buttons)
	}
	defer s.lock()()
	s.sockets.presses++
	name, container := strings.TrimPrefix(m.Channel, "#"), "message"
	if s.channel(m.ChannelID).private {
		name = "privategroup"
	}
	if m.Shared {
		container = "message_attachment"
	}
	return fmt.Sprintf(pressPayload, UserID(user), user, m.ChannelID, name, container, m.Timestamp, m.Thread,
		m.Buttons[i].ActionID, m.Buttons[i].Value, time.Now().Unix(), s.sockets.presses), nil
}

// Deliver sends an event in a new envelope, and waits for the app to acknowledge it.
func (s *Server) Deliver(payload string) error {
	s.mu.Lock()
	open := slices.Clone(s.sockets.open)
	s.mu.Unlock()
	if len(open) == 0 {
		return errors.New("no app is connected over Socket Mode")
	}
	sock, id := open[len(open)-1], rand.Text()
	sock.pressing.Lock()
	defer sock.pressing.Unlock()
	envelope := fmt.Appendf(nil, pressEnvelope, id, payload)
	if err := sock.conn.WriteMessage(websocket.TextMessage, envelope); err != nil {
		return err
	}
	for deadline := time.After(ackTimeout); ; {
		select {
		case acked := <-sock.acked:
			if acked == id {
				return nil
			}
		case <-sock.done:
			return errors.New("the app disconnected without acknowledging the envelope")
		case <-deadline:
			return errors.New("the app did not acknowledge the envelope")
		}
	}
}
