package servetest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
)

const lowestPort, portCount = 20000, 12000

var (
	firstPort  = rand.IntN(portCount) // so that test processes keep apart
	portsTaken atomic.Int32
)

// ReservedAddress returns a free address on loopback. Its port is below those that the system hands out, so it
// stays free while its server starts or is down.
func ReservedAddress(t testing.TB) string {
	t.Helper()
	for range 100 {
		socket, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", lowestPort+(firstPort+int(portsTaken.Add(1)))%portCount))
		if err == nil && socket.Close() == nil {
			return socket.Addr().String()
		}
	}
	t.Fatal("no port is free")
	return ""
}
