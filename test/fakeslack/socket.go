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
	mostSockets = 10
	pingEvery   = 5 * time.Second
	// patience is more than Slack's 3 s, so that a busy machine fails no test.
	patience = 30 * time.Second
)

type sockets struct {
	tickets []string
	open    []*socket
}

type socket struct {
	conn *websocket.Conn
	// pressing lets one press at a time wait for its answer.
	pressing sync.Mutex
	answered chan string
	gone     chan struct{}
}

// socketURL is good for one connection.
func (s *Server) socketURL() string {
	ticket := rand.Text()
	s.sockets.tickets = append(s.sockets.tickets, ticket)
	return "ws" + strings.TrimPrefix(s.http.URL, "http") + "/socket?ticket=" + ticket
}

func (s *Server) admit(ticket string) bool {
	defer s.lock()()
	i := slices.Index(s.sockets.tickets, ticket)
	if i >= 0 {
		s.sockets.tickets = slices.Delete(s.sockets.tickets, i, i+1)
	}
	return i >= 0 && len(s.sockets.open) < mostSockets
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	if !s.admit(r.FormValue("ticket")) {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	conn, err := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	_ = conn.WriteMessage(websocket.TextMessage, []byte(`{"type":"hello","num_connections":1}`)) // a failure shows in the first read
	k := &socket{conn: conn, answered: make(chan string, 16), gone: make(chan struct{})}
	s.mu.Lock()
	s.sockets.open = append(s.sockets.open, k)
	s.mu.Unlock()
	go k.ping(s.closed)
	k.read()
	defer s.lock()()
	s.sockets.open = slices.DeleteFunc(s.sockets.open, func(other *socket) bool { return other == k })
}

func (k *socket) read() {
	defer close(k.gone)
	for {
		var answer struct {
			Envelope string `json:"envelope_id"`
		}
		if k.conn.ReadJSON(&answer) != nil {
			return
		}
		select {
		case k.answered <- answer.Envelope:
		default:
		}
	}
}

func (k *socket) ping(closed <-chan struct{}) {
	defer func() { _ = k.conn.Close() }()
	for k.conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(patience)) == nil {
		select {
		case <-time.After(pingEvery):
		case <-k.gone:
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

// DropSockets cuts every Socket Mode connection.
func (s *Server) DropSockets() {
	defer s.lock()()
	for _, k := range s.sockets.open {
		_ = k.conn.Close()
	}
	s.sockets.open = nil
}

// UserID is the ID of the user with that name.
func UserID(name string) string { return "U" + strings.ToUpper(name) }

const pressEnvelope = `{"type": "interactive", "envelope_id": %q, "accepts_response_payload": false, "payload": {
	"type": "block_actions", "user": {"id": %q, "username": %[3]q, "name": %[3]q}, "channel": {"id": %[4]q},
	"container": {"type": "message", "channel_id": %[4]q, "message_ts": %[5]q},
	"actions": [{"type": "button", "block_id": "b1", "action_id": %[6]q, "value": %[7]q}]}}`

// Press has the named user press the first button whose label starts so, and
// waits for the app to answer the envelope.
func (s *Server) Press(m Message, label, user string) error {
	i := slices.IndexFunc(m.Buttons, func(b Button) bool { return strings.HasPrefix(b.Label, label) })
	s.mu.Lock()
	open := slices.Clone(s.sockets.open)
	s.mu.Unlock()
	switch {
	case i < 0:
		return fmt.Errorf("the message has no button %q, only %v", label, m.Buttons)
	case len(open) == 0:
		return errors.New("no app is connected over Socket Mode")
	}
	k, id := open[len(open)-1], rand.Text()
	k.pressing.Lock()
	defer k.pressing.Unlock()
	envelope := fmt.Appendf(nil, pressEnvelope, id, UserID(user), user, m.ChannelID, m.Timestamp, m.Buttons[i].ActionID, m.Buttons[i].Value)
	if err := k.conn.WriteMessage(websocket.TextMessage, envelope); err != nil {
		return err
	}
	for deadline := time.After(patience); ; {
		select {
		case answered := <-k.answered:
			if answered == id {
				return nil
			}
		case <-k.gone:
			return errors.New("the app hung up without answering the envelope")
		case <-deadline:
			return errors.New("the app did not answer the envelope")
		}
	}
}
