package client

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/wire"
	"github.com/espalier-pubsub/espalier/core"
)

// parseURL keeps the text out of its error, since it may hold a password.
func parseURL(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, core.Errorf(core.CodeBadValue, "the service's URL must be like http://127.0.0.1:8000 or https://events.example")
	}
	u.Path, u.RawPath = strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), wire.Path)+wire.Path, ""
	return u, nil
}

// service names the other side in messages, without credentials.
func (c *Conn) service() string { return c.url.Scheme + "://" + c.url.Host }

func (c *Conn) dial(ctx context.Context) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, c.options.Patience)
	defer cancel()
	conn, err := c.connect(ctx)
	if err == nil {
		var l *link
		keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
		if l, err = c.upgrade(conn); !keep() {
			err = context.Cause(ctx)
		} else if err == nil {
			return l, nil
		}
		_ = conn.Close()
	}
	code := core.CodeUnavailable
	if core.CodeOf(err) == core.CodeDenied {
		code = core.CodeDenied
	}
	return nil, core.Errorf(code, "cannot connect to %s: %w", c.service(), err)
}

func (c *Conn) connect(ctx context.Context) (net.Conn, error) {
	port := c.url.Port()
	if port == "" {
		port = c.url.Scheme
	}
	address := net.JoinHostPort(c.url.Hostname(), port)
	if c.url.Scheme == "https" {
		return (&tls.Dialer{Config: c.options.TLS}).DialContext(ctx, "tcp", address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func (c *Conn) upgrade(conn net.Conn) (*link, error) {
	request := &http.Request{Method: http.MethodGet, URL: c.url, Header: http.Header{}}
	for name, values := range c.options.Header {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	request.Host = request.Header.Get("Host")
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", wire.Protocol)
	if user := c.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	const longestReply = 64 << 10
	reply := bufio.NewReader(io.LimitReader(conn, longestReply))
	response, err := http.ReadResponse(reply, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSwitchingProtocols {
		return nil, refusal(response)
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

func refusal(response *http.Response) error {
	var reply struct {
		Error struct {
			Code    core.Code
			Message string
		}
	}
	if json.NewDecoder(response.Body).Decode(&reply) == nil && reply.Error.Code != "" {
		return core.Errorf(reply.Error.Code, "%s", reply.Error.Message)
	}
	if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
		return core.Errorf(core.CodeDenied, "it answered %s", core.Quote(response.Status))
	}
	return core.Errorf(core.CodeUnavailable, "it answered %s, not as an Espalier service does", core.Quote(response.Status))
}
