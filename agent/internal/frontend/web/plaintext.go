package web

import (
	"errors"
	"io"
	"net"
	"time"
)

const plaintextAnswer = "HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain; charset=utf-8\r\n\r\n" +
	"This Rollcall agent speaks HTTPS. Write https:// in place of http://.\n" +
	"`rollcall status` on its machine shows which certificate to trust.\n" +
	"To serve plain HTTP, as behind a proxy, set `plain_http = true` in [agent].\n"

// drainTimeout is how long a client that speaks plain HTTP has to read the answer.
const drainTimeout = time.Second

// tlsOnlyListener tells clients that speak plain HTTP what to do. It does not redirect
// them, since a script would then go on sending its token in clear, unnoticed.
type tlsOnlyListener struct{ net.Listener }

func (l tlsOnlyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &tlsOnlyConn{Conn: conn}, nil
}

// tlsOnlyConn looks at the first byte that the client sends.
type tlsOnlyConn struct {
	net.Conn
	checked bool
}

func (c *tlsOnlyConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if c.checked || n == 0 {
		return n, err
	}
	c.checked = true
	// An HTTP request begins with its method in capitals, and a TLS handshake with the byte 22.
	if b[0] < 'A' || b[0] > 'Z' {
		return n, err
	}
	c.explain()
	return 0, errors.New("the client speaks plain HTTP")
}

// explain ignores errors, which only mean that the client has gone.
func (c *tlsOnlyConn) explain() {
	_ = c.SetDeadline(time.Now().Add(drainTimeout))
	_, _ = io.WriteString(c.Conn, plaintextAnswer)
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		_ = tcp.CloseWrite()
	}
	// Closing with part of the request unread would reset the connection, and could lose the answer.
	_, _ = io.CopyN(io.Discard, c.Conn, maxHeaderBytes+maxBodyBytes)
}
