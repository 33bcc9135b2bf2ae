// Emptyhttp is net/http with nothing to do, as a peer for the benchmarks. It answers a POST with no body, and
// holds a GET open.
package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
)

func main() {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Fprintf(os.Stderr, "serving on http://%s\n", socket.Addr())
	log.Fatal(http.Serve(socket, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && http.NewResponseController(w).Flush() == nil {
			<-r.Context().Done()
		}
	})))
}
