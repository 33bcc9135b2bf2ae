// Hook stands in for a pager: it prints a line for each alert that Espalier posts to it.
package main

import (
	"encoding/json"
	"log"
	"net"
	"net/http"
	"time"
)

func alert(w http.ResponseWriter, r *http.Request) {
	var notification struct {
		Events []struct{ Host, Account, Address string }
		Reason string // of a gap notice, which has no events
	}
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 64<<20)).Decode(&notification); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	failures := len(notification.Events) - 1
	if failures < 0 {
		log.Printf("alerts may have been lost: %q", notification.Reason)
		return
	}
	login := notification.Events[failures]
	log.Printf("%q logged in to %q as %q after %d failures", login.Address, login.Host, login.Account, failures)
}

func main() {
	log.SetFlags(0)
	listener, err := net.Listen("tcp", "127.0.0.1:9000")
	if err != nil {
		log.Fatal(err)
	}
	log.Print("waiting for alerts")
	http.HandleFunc("POST /alerts", alert)
	log.Fatal((&http.Server{ReadTimeout: time.Minute}).Serve(listener))
}
