// Placement is a client with two components that its server lacks: the operator <rising>, which runs here over
// leaves that run there, and a client half of the protocol <tuplespace>.
//
//	espalier serve
//	go run ./examples/placement
//	espalier pub symbol=ACME price=100; espalier pub symbol=ACME price=101
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/adapters/remote"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
	"github.com/espalier-pubsub/espalier/plugins/subscription/filter"
)

func main() {
	url := flag.String("url", "http://127.0.0.1:8000", "the server")
	placement := flag.String("placement", remote.Split, "split, or client to have every event cross")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := watch(ctx, *url, *placement, os.Stdout)
	interrupted := ctx.Err() != nil
	if stop(); !interrupted {
		log.Fatal(err)
	}
}

// watch prints each rise of ACME's price, and keeps the latest in the server's tuple space.
func watch(ctx context.Context, url, placement string, out io.Writer) error {
	client, err := espalier.Open(ctx, remote.Plan(url, placement, core.Select(rising, ownTuples, filter.Filter, push.Push)))
	if err != nil {
		return err
	}
	defer client.Close()
	rises, err := client.Subscribe(ctx, `<rising name="price"><filter><EQ name="symbol" value="ACME"/></filter></rising>`)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "watching")
	for {
		n, err := rises.Next(ctx)
		if err != nil {
			return err
		}
		if n.Gap != 0 {
			fmt.Fprintln(out, "gap:", n.Reason)
			continue
		}
		price, _ := n.Events[0].Get("price").Float()
		if _, err := client.Send(ctx, fmt.Sprintf(`<tuplespace><put attribute="rise" type="float" value="%g"/></tuplespace>`, price)); err != nil {
			return err
		}
		fmt.Fprintln(out, "rose to", price)
	}
}
