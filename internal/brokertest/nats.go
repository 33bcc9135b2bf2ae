package brokertest

import (
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// NATS runs an embedded server until the test ends, with any changes to its options. A server has one port,
// so another serves the TLS address.
func NATS(t testing.TB, adjust ...func(*server.Options)) *Server {
	t.Helper()
	s, err := newServer(t, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s.start = func() (func(), error) {
		config, err := server.GenTLSConfig(&server.TLSConfigOpts{CertFile: s.Cert, KeyFile: s.Key, CaFile: s.CA, Verify: true})
		if err != nil {
			return nil, err
		}
		plain := &server.Options{Port: portOf(s.Address)}
		for _, change := range adjust {
			change(plain)
		}
		_, killPlain, plainErr := runNATS(plain)
		_, killSecure, secureErr := runNATS(&server.Options{
			Port: portOf(s.TLSAddress), Username: User, Password: Password, TLSConfig: config, TLSVerify: true, TLSTimeout: time.Minute.Seconds(),
		})
		return func() { killPlain(); killSecure() }, errors.Join(plainErr, secureErr)
	}
	return s.runFor(t)
}

// JetStream runs one embedded server with JetStream until the test ends, and returns its URL. Change, unless it
// is nil, may alter the options.
func JetStream(t testing.TB, change func(*server.Options)) string {
	t.Helper()
	options := &server.Options{Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir()}
	if change != nil {
		change(options)
	}
	url, kill, err := runNATS(options)
	if t.Cleanup(kill); err != nil {
		t.Fatal(err)
	}
	return url
}

func runNATS(options *server.Options) (url string, kill func(), _ error) {
	options.Host, options.NoLog, options.NoSigs = "127.0.0.1", true, true
	running, err := server.NewServer(options)
	if err != nil {
		return "", func() {}, err
	}
	if running.Start(); !running.ReadyForConnections(time.Minute) {
		err = errors.New("nats-server did not come to listen")
	}
	return running.ClientURL(), func() { running.Shutdown(); running.WaitForShutdown() }, err
}
