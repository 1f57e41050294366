package rig

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"testing"

	"github.com/thumper/thumper/model"
)

// NewerBroker is a proxy that makes a real broker answer as a version after 4.2.5 does, according to that version's
// source. It changes the version, the reply for a hidden vhost, and the permission that a passive declare needs.
type NewerBroker struct {
	// URL and AMQP replace those of the broker.
	URL, AMQP string

	broker  *Broker
	version model.Version
}

// As starts a NewerBroker, which runs until the test ends.
func (b *Broker) As(t testing.TB, version string) *NewerBroker {
	t.Helper()
	n := &NewerBroker{broker: b}
	n.version, _ = model.ParseVersion(version)
	n.URL = b.RewriteReplies(t, n.rewrite)
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { listener.Close() })
	n.AMQP = "amqp://" + listener.Addr().String()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go n.forward(client)
		}
	}()
	return n
}

// RewriteReplies starts a proxy for the management API, and returns its URL.
// rewrite returns the new body of a reply, and may change its status.
func (b *Broker) RewriteReplies(t testing.TB, rewrite func(reply *http.Response, body []byte) []byte) string {
	target := Must(url.Parse(b.URL))(t)
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Accept-Encoding")
		},
		ModifyResponse: func(reply *http.Response) error {
			body, err := io.ReadAll(reply.Body)
			reply.Body.Close()
			reply.Body, reply.ContentLength = io.NopCloser(bytes.NewReader(rewrite(reply, body))), -1
			reply.Header.Del("Content-Length")
			return err
		},
	})
	t.Cleanup(server.Close)
	return server.URL
}

func (n *NewerBroker) rewrite(reply *http.Response, body []byte) []byte {
	v := n.version
	answers404 := v.AtLeast(4, 4) || v.Minor == 3 && v.Patch >= 3 || v.Minor == 2 && v.Patch >= 9
	switch {
	case reply.Request.URL.Path == "/api/overview":
		return bytes.ReplaceAll(body, []byte(`_version":"`+n.broker.Version.String()), []byte(`_version":"`+v.String()))
	case answers404 && bytes.Contains(body, []byte("User not authorised to access virtual host")):
		reply.StatusCode = http.StatusNotFound
		return []byte(`{"error":"not_found","reason":"Not Found"}`)
	}
	return body
}

// The parts of AMQP 0-9-1 that the proxy reads. A method is its class and its number.
const (
	protocolHeaderBytes, frameHeaderBytes = 8, 7
	methodFrame, frameEnd                 = 1, 0xCE

	connectionStart   = "\x00\x0a\x00\x0a"
	connectionStartOK = "\x00\x0a\x00\x0b"
	connectionOpen    = "\x00\x0a\x00\x28"
	queueDeclare      = "\x00\x32\x00\x0a"
	// reservedBytes precede the queue's name in a declare. passiveFlag is in the byte after the name.
	reservedBytes, passiveFlag = 2, 1
)

var (
	versionProperty = regexp.MustCompile(`\x07versionS\x00\x00\x00[\x01-\x1f][0-9.]+`)
	plainLogin      = regexp.MustCompile(`(?s)\x05PLAIN....\x00([^\x00]*)\x00`)
)

func (n *NewerBroker) forward(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", n.broker.AMQPAddress)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.CopyN(server, client, protocolHeaderBytes) // copyFrames fails too
		var user, vhost string
		copyFrames(server, client, func(method string, arguments []byte) []byte {
			switch method {
			case connectionStartOK:
				if login := plainLogin.FindSubmatch(arguments); login != nil {
					user = string(login[1])
				}
			case connectionOpen:
				vhost = string(arguments[1 : 1+int(arguments[0])])
			case queueDeclare:
				return n.checkDeclare(user, vhost, arguments)
			}
			return arguments
		})
	}()
	copyFrames(client, server, func(method string, arguments []byte) []byte {
		if method != connectionStart {
			return arguments
		}
		const tableOffset = 2
		version := n.version.String()
		property := binary.BigEndian.AppendUint32([]byte("\x07versionS"), uint32(len(version)))
		changed := versionProperty.ReplaceAllLiteral(arguments, append(property, version...))
		size := int(binary.BigEndian.Uint32(arguments[tableOffset:])) + len(changed) - len(arguments)
		binary.BigEndian.PutUint32(changed[tableOffset:], uint32(size))
		return changed
	})
}

// checkDeclare turns a passive declare that the newer version would refuse into an ordinary one.
// The user lacks configure, so the real broker then gives the same refusal, and declares nothing.
func (n *NewerBroker) checkDeclare(user, vhost string, arguments []byte) []byte {
	flags := reservedBytes + 1 + int(arguments[reservedBytes])
	queue := string(arguments[reservedBytes+1 : flags])
	if arguments[flags]&passiveFlag == 0 {
		return arguments
	}
	var has map[string]string
	if err := n.broker.Request(http.MethodGet, Path("permissions", vhost, user), "", &has); err != nil {
		return arguments
	}
	accepted := []string{"configure", "write", "read"}
	if slices.Contains([]string{"4.2.6", "4.3.0"}, n.version.String()) {
		accepted = accepted[:1]
	}
	matches := func(permission string) bool {
		pattern := has[permission]
		matched, _ := regexp.MatchString(pattern, queue) // a bad pattern matches nothing
		return matched && pattern != ""
	}
	if !slices.ContainsFunc(accepted, matches) {
		arguments[flags] &^= passiveFlag
	}
	return arguments
}

// copyFrames copies until either side closes. rewrite returns the new arguments of each method.
func copyFrames(to io.Writer, from io.Reader, rewrite func(method string, arguments []byte) []byte) {
	const sizeOffset, methodBytes = 3, 4
	for {
		header := make([]byte, frameHeaderBytes)
		if _, err := io.ReadFull(from, header); err != nil {
			return
		}
		payload := make([]byte, binary.BigEndian.Uint32(header[sizeOffset:])+1)
		if _, err := io.ReadFull(from, payload); err != nil {
			return
		}
		payload = payload[:len(payload)-1]
		if header[0] == methodFrame {
			payload = slices.Concat(payload[:methodBytes], rewrite(string(payload[:methodBytes]), payload[methodBytes:]))
		}
		binary.BigEndian.PutUint32(header[sizeOffset:], uint32(len(payload)))
		if _, err := to.Write(slices.Concat(header, payload, []byte{frameEnd})); err != nil {
			return
		}
	}
}
