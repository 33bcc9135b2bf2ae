package cluster

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"
)

// A relay is one TCP connection to the leader's port for each of a client's. It begins with a zero byte, as
// neither HTTP nor TLS does, then a proof, and the client's address after its length. The leader answers with a
// zero byte once its broker has taken the connection. From then on the client's bytes pass unread, so every
// protocol works, and TLS ends at the leader.
const relayMark = 0

// A listener on loopback lets all its clients administer, and one that is not checks no Host header.
var errMixed = errors.New("some nodes of the cluster listen on loopback and others do not")

// prove shows that whoever names a client's address can read the cluster's log. Addresses decide who may administer.
func (s seat) prove(client net.Addr) []byte {
	mac := hmac.New(sha256.New, []byte(s.Secret))
	mac.Write([]byte(client.String()))
	return mac.Sum(nil)
}

func (s seat) accepts(client net.Addr, proof []byte) bool {
	return s.Secret != "" && hmac.Equal(proof, s.prove(client))
}

// greet reads enough of a connection to tell a client's from a relay.
func greet(conn net.Conn) (c *client, proof []byte, err error) {
	_ = conn.SetReadDeadline(time.Now().Add(holdFor))
	defer func() { _ = conn.SetReadDeadline(time.Time{}) }()
	first := make([]byte, 1)
	if _, err := io.ReadFull(conn, first); err != nil || first[0] != relayMark {
		return &client{Conn: conn, unread: first, from: conn.RemoteAddr()}, nil, err
	}
	head := make([]byte, sha256.Size+1)
	if _, err := io.ReadFull(conn, head); err != nil {
		return nil, nil, err
	}
	text := make([]byte, head[sha256.Size])
	if _, err := io.ReadFull(conn, text); err != nil {
		return nil, nil, err
	}
	from, err := netip.ParseAddrPort(string(text))
	return &client{Conn: conn, from: net.TCPAddrFromAddrPort(from), relayed: true}, head[:sha256.Size], err
}

func welcome(c *client) error {
	_, err := c.Write([]byte{relayMark})
	return err
}

// relay serves a client through the leader until either hangs up or the leader changes, and closes it. After an
// error none of the client's bytes have been passed on, and it is still open.
func (n *Node) relay(ctx context.Context, c *client, to seat, changed <-chan struct{}) error {
	if to.Loopback != n.seat.Loopback {
		return errMixed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-changed: // a leader that is paused or cut off closes nothing
			cancel()
		case <-ctx.Done():
		}
	}()
	leader, err := (&net.Dialer{Timeout: holdFor}).DialContext(ctx, "tcp", to.Address)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = leader.Close() })
	if err := introduce(leader, c.from, to); err != nil {
		return fmt.Errorf("the leader at %s did not take the connection: %w", to.Address, err)
	}
	context.AfterFunc(ctx, func() { _ = c.Close() })
	go func() {
		if _, err := io.Copy(leader, c); err != nil {
			_ = leader.(*net.TCPConn).CloseRead() // what the leader has said by now still reaches the client
		}
		_ = leader.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(c.Conn, leader)
	return nil
}

func introduce(leader net.Conn, client net.Addr, to seat) error {
	_ = leader.SetDeadline(time.Now().Add(holdFor))
	defer func() { _ = leader.SetDeadline(time.Time{}) }()
	address := client.String()
	greeting := append(append([]byte{relayMark}, to.prove(client)...), byte(len(address)))
	if _, err := leader.Write(append(greeting, address...)); err != nil {
		return err
	}
	answer := make([]byte, 1)
	if _, err := io.ReadFull(leader, answer); err != nil {
		return err
	}
	if answer[0] != relayMark {
		return errors.New("it is not a node of a cluster")
	}
	return nil
}
