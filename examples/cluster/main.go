// Cluster runs three nodes and three NATS servers on this machine, each as a process that you can kill.
//
//	go run ./examples/cluster
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/espalier-pubsub/espalier/cmd/cli"
)

// The program starts itself again for each process, with one of these as its first argument.
const asNode, asNATS = "serve", "nats"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var err error
	switch {
	case len(os.Args) > 1 && os.Args[1] == asNode:
		os.Exit(cli.Run(whileParentLives(ctx), os.Args[1:], cli.Streams{Out: os.Stdout, Err: os.Stderr}))
	case len(os.Args) == 7 && os.Args[1] == asNATS:
		err = runNATS(whileParentLives(ctx), os.Args[2], os.Args[3], os.Args[4], os.Args[5], os.Args[6])
	default:
		port := flag.Int("port", 8001, "the first node's port, which the others' follow; 0 takes free ones")
		data := flag.String("data", "", "where the NATS servers keep their data and logs (default: a temporary folder, which is deleted)")
		flag.Parse()
		err = supervise(ctx, *port, *data)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		os.Exit(1)
	}
}

// whileParentLives ends with the standard input, which the parent holds open.
func whileParentLives(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	return ctx
}

func supervise(ctx context.Context, port int, data string) (err error) {
	if data == "" {
		if data, err = os.MkdirTemp("", "espalier-cluster-"); err != nil {
			return err
		}
		defer os.RemoveAll(data)
	} else if err := os.MkdirAll(data, 0o700); err != nil {
		return err
	}
	servers, nodes, err := plan(port, data)
	if err != nil {
		return err
	}
	defer stopAll(servers)
	defer stopAll(nodes) // first, so that the leader can release its lease
	fmt.Println("Kill any one process. Enter starts again whichever has ended, and Ctrl-C stops them all.")
	again := make(chan struct{})
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			again <- struct{}{}
		}
	}()
	for {
		for _, p := range append(servers, nodes...) {
			if err := p.ensureRunning(); err != nil {
				return err
			}
		}
		select {
		case <-again:
		case <-ctx.Done():
			return nil
		}
	}
}

func plan(port int, data string) (servers, nodes []*process, err error) {
	var free [9]string
	for i := range free {
		socket, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, nil, err
		}
		defer socket.Close() // only at the end, so that they differ
		free[i] = socket.Addr().String()
	}
	clients, routes, listeners := free[:3], free[3:6], free[6:]
	urls := func(addresses []string) string { return "nats://" + strings.Join(addresses, ",nats://") }
	for i := range 3 {
		if port != 0 {
			listeners[i] = fmt.Sprint("127.0.0.1:", port+i)
		}
		name := fmt.Sprint("nats-", i+1)
		servers = append(servers, &process{
			name: name, url: "nats://" + clients[i],
			args: []string{asNATS, name, clients[i], routes[i], urls(routes), filepath.Join(data, name)},
		})
		nodes = append(nodes, &process{
			name: fmt.Sprint("node-", i+1), url: "http://" + listeners[i],
			args: []string{asNode, "--listen", listeners[i], "--cluster", urls(clients)},
		})
	}
	return servers, nodes, nil
}
