package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
)

// knTunnels compares a tunnel, with its journal, to a request that net/http merely holds open.
var knTunnels = workload{
	name: "kn-tunnels", unit: "bytes of resident memory for each open tunnel", cost: true,
	prepare: func(_ context.Context, lab *lab) ([]side, error) {
		return pair(tunnelsRound(lab, espalierServer), emptyPeer, tunnelsRound(lab, emptyServer)), nil
	},
}

const openTunnels = 10_000

// tunnelsRound starts its server afresh, since one that has had tunnels keeps their memory.
func tunnelsRound(lab *lab, s server) round {
	return func(ctx context.Context, scale float64) (float64, error) {
		url, err := lab.start(ctx, s)
		if err != nil {
			return 0, err
		}
		defer lab.stopServers()
		pid, count := lab.latestPid(), int(openTunnels*scale)
		before, err := resident(pid)
		if err != nil {
			return 0, err
		}
		for i := range count {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(url, "http://"))
			if err == nil {
				defer conn.Close()
				err = openTunnel(ctx, conn, i)
			}
			if err != nil {
				return 0, fmt.Errorf("tunnel %d: %w", i+1, err)
			}
		}
		after, err := resident(pid)
		return float64(after-before) / float64(count), err
	}
}

func openTunnel(ctx context.Context, conn net.Conn, number int) error {
	deadline, _ := ctx.Deadline()
	if err := conn.SetDeadline(deadline); err != nil {
		return err
	}
	const request = "GET /kn/who/anonymous/s/%d/kn_journal?kn_response_format=simple HTTP/1.1\r\nHost: %s\r\n\r\n"
	if _, err := fmt.Fprintf(conn, request, number, conn.RemoteAddr()); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // it ends with the connection
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the answer was %s", response.Status)
	}
	return err
}

// resident returns the bytes that a process has in memory, as Linux counts them.
func resident(pid int) (int, error) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err != nil {
		return 0, err
	}
	var size, pages int
	_, err = fmt.Sscan(string(statm), &size, &pages)
	return pages * os.Getpagesize(), err
}
