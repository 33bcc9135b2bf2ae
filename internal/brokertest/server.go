// Package brokertest runs real NATS, MQTT and AMQP brokers on loopback, for the tests of links.
package brokertest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/internal/servetest"
)

// The credentials that each server's TLS port asks for.
const (
	User     = "ada"
	Password = "s3cret/?"
)

// Server is a broker that can be killed and started again on the same ports.
type Server struct {
	Address    string // takes anyone, in the clear
	TLSAddress string // wants [User], [Password] and the client's certificate
	Certificates

	start func() (kill func(), err error)
	kill  func()
}

// Start starts the server if it is not running, and returns once it takes connections.
func (s *Server) Start() (err error) {
	if s.kill == nil {
		s.kill, err = s.start()
	}
	return err
}

// Kill ends the server without warning.
func (s *Server) Kill() {
	if s.kill != nil {
		s.kill()
		s.kill = nil
	}
}

func (s *Server) runFor(t testing.TB) *Server {
	t.Helper()
	if err := s.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Kill)
	return s
}

func newServer(t testing.TB, dir string) (*Server, error) {
	certificates, err := writeCertificates(t, dir)
	if err != nil {
		return nil, err
	}
	return &Server{Address: servetest.ReservedAddress(t), TLSAddress: servetest.ReservedAddress(t), Certificates: certificates}, nil
}

func portOf(address string) int {
	_, text, _ := net.SplitHostPort(address)
	port, _ := strconv.Atoi(text)
	return port
}

// installed returns the first of the programs that there is. Without one the test is skipped, or fails if CI=true.
func installed(t testing.TB, debianPackage string, programs ...string) string {
	t.Helper()
	for _, program := range programs {
		if path, err := exec.LookPath(program); err == nil {
			return path
		}
	}
	why := fmt.Sprintf("%s is not installed; Debian's package is %s", programs[0], debianPackage)
	if os.Getenv("CI") == "true" {
		t.Fatal(why)
	}
	t.Skip(why)
	return ""
}

// launch starts a process with its output in a folder, and returns once it listens at the addresses.
func launch(command *exec.Cmd, dir string, addresses ...string) (kill func(), _ error) {
	const patience, poll = 4 * time.Minute, 10 * time.Millisecond
	log, err := os.CreateTemp(dir, filepath.Base(command.Path)+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command.Dir, command.Stdout, command.Stderr, command.SysProcAttr = dir, log, log, diesWithParent()
	if err := command.Start(); err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	go func() { _ = command.Wait(); close(exited) }()
	kill = func() { _ = command.Process.Kill(); <-exited }
	for deadline := time.After(patience); len(addresses) > 0; {
		if conn, err := net.Dial("tcp", addresses[0]); err == nil {
			_, addresses = conn.Close(), addresses[1:]
			continue
		}
		select {
		case <-time.After(poll):
			continue
		case <-exited:
		case <-deadline:
			kill()
		}
		said, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("%s did not come to listen at %s:\n%s", command.Path, addresses[0], said)
	}
	return kill, nil
}
