package main

import (
	"context"
	"net/netip"

	"github.com/nats-io/nats-server/v2/server"
)

func runNATS(ctx context.Context, name, listen, listenForRoutes, routes, dir string) error {
	clients, err := netip.ParseAddrPort(listen)
	if err != nil {
		return err
	}
	peers, err := netip.ParseAddrPort(listenForRoutes)
	if err != nil {
		return err
	}
	s, err := server.NewServer(&server.Options{
		ServerName: name, Host: clients.Addr().String(), Port: int(clients.Port()), NoSigs: true,
		Cluster: server.ClusterOpts{Name: "example", Host: peers.Addr().String(), Port: int(peers.Port())}, Routes: server.RoutesFromStr(routes),
		JetStream: true, StoreDir: dir,
		SyncAlways: true, // sync_interval: always. Without it, an acknowledged write may not be on any disk yet.
		LogFile:    dir + ".log",
	})
	if err != nil {
		return err
	}
	s.ConfigureLogger()
	s.Start()
	<-ctx.Done()
	s.Shutdown()
	s.WaitForShutdown()
	return nil
}
