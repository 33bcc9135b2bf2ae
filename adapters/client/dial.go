package client

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/internal/wire"
	"github.com/espalier-pubsub/espalier/core"
)

const longestReply = 64 << 10

func (c *Conn) dial(ctx context.Context) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, c.options.Patience)
	defer cancel()
	var conn net.Conn
	at, err := c.target.Locate(ctx, wire.Path)
	if err == nil {
		conn, err = c.connect(ctx, at)
	}
	if err == nil {
		var l *link
		keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
		if l, err = c.upgrade(conn, at); !keep() {
			err = context.Cause(ctx)
		} else if err == nil {
			return l, nil
		}
		_ = conn.Close()
	}
	code := core.CodeUnavailable
	if isFinal(err) {
		code = core.CodeOf(err)
	}
	return nil, core.Errorf(code, "cannot connect to %s: %w", c.target, err)
}

// isFinal reports whether a refusal would only be repeated.
func isFinal(err error) bool {
	return core.CodeOf(err) == core.CodeDenied || core.CodeOf(err) == core.CodeUnauthenticated
}

func (c *Conn) connect(ctx context.Context, at *url.URL) (net.Conn, error) {
	port := at.Port()
	if port == "" {
		port = at.Scheme
	}
	address := net.JoinHostPort(at.Hostname(), port)
	if at.Scheme == "https" {
		return (&tls.Dialer{Config: c.options.TLS}).DialContext(ctx, "tcp", address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func (c *Conn) upgrade(conn net.Conn, at *url.URL) (*link, error) {
	request := &http.Request{Method: http.MethodGet, URL: at, Header: http.Header{}}
	for name, values := range c.options.Header {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	request.Host = request.Header.Get("Host")
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", wire.Protocol)
	if user := at.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	c.options.Credentials.AddTo(request)
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reply := bufio.NewReader(io.LimitReader(conn, longestReply))
	response, err := http.ReadResponse(reply, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSwitchingProtocols {
		return nil, Refusal(response)
	}
	watched := &wire.Watched{Reader: io.MultiReader(io.LimitReader(reply, int64(reply.Buffered())), conn), Conn: conn, Interval: c.options.Patience}
	l := &link{conn: conn, frames: wire.NewReader(watched), out: wire.NewQueue()}
	kind, payload, err := l.frames.Next(longestReply)
	if err != nil {
		return nil, err
	}
	p := wire.Payload{Rest: payload}
	if l.interval = time.Duration(p.Count()) * time.Millisecond; kind != wire.Hello || l.interval == 0 {
		return nil, errors.New("it does not speak " + wire.Protocol)
	}
	watched.Interval = l.interval
	return l, nil
}

// Refusal returns the error that a service's reply stands for.
func Refusal(response *http.Response) error {
	var reply struct {
		Error struct {
			Code    core.Code
			Message string
		}
	}
	var start bytes.Buffer
	if json.NewDecoder(io.TeeReader(io.LimitReader(response.Body, longestReply), &start)).Decode(&reply) == nil && reply.Error.Code != "" {
		return core.Errorf(reply.Error.Code, "%s", reply.Error.Message)
	}
	switch response.StatusCode {
	case http.StatusBadRequest:
		if bytes.Contains(start.Bytes(), []byte("HTTPS")) { // as Go's servers and nginx answer a request in the clear
			return core.Errorf(core.CodeUnavailable, "it speaks TLS, so its URL must begin with https://")
		}
	case http.StatusUnauthorized:
		return core.Errorf(core.CodeUnauthenticated, "it answered %s", core.Quote(response.Status))
	case http.StatusForbidden:
		return core.Errorf(core.CodeDenied, "it answered %s", core.Quote(response.Status))
	}
	return core.Errorf(core.CodeUnavailable, "it answered %s, not as an Espalier service does", core.Quote(response.Status))
}
