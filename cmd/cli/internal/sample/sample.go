// Package sample is what the demo shows: a made-up feed of quotes, logins and orders, and subscriptions to it.
package sample

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Subscription is one that the demo runs.
type Subscription struct{ Name, Purpose, XML string }

// Subscriptions each show another kind of operator.
var Subscriptions = []Subscription{
	{"high-price", "a quote above 105",
		`<filter> <topic>/quotes</topic> <GT name="price" value="105"/> </filter>`},
	{"break-in", "three failed logins to an account, and then a successful one",
		`<then by="account" within="10s" emit="latest">
  <repeat by="account" min="3" within="5s"> <filter><EQ name="login" value="failed"/></filter> </repeat>
  <filter><EQ name="login" value="ok"/></filter>
</then>`},
	{"unpaid", "an order that is not paid within three seconds",
		`<then by="order" within="3s">
  <filter><EQ name="state" value="placed"/></filter>
  <not> <filter><EQ name="state" value="paid"/></filter> </not>
</then>`},
	{"summary", "the quotes of each five seconds, summed up",
		`<window size="5s" by="symbol">
  <topic>/quotes</topic> <count as="quotes"/> <min name="price" as="low"/> <max name="price" as="high"/>
</window>`},
}

// Beat is an event of the feed.
type Beat struct {
	At    time.Duration // since the feed began
	Event *core.Event
	// NearMiss, if set, names a subscription that the event all but fires, and Question asks why it did not.
	NearMiss, Question string
}

const (
	roundLength   = 12 * time.Second
	quoteInterval = 250 * time.Millisecond
)

// Feed yields beats in order, without end.
func Feed() iter.Seq[Beat] {
	return func(yield func(Beat) bool) {
		for n, serial := 0, 0; ; n++ {
			for _, beat := range round(n) {
				serial++
				beat.Event.ID = "e" + strconv.Itoa(serial)
				if beat.At += time.Duration(n) * roundLength; !yield(beat) {
					return
				}
			}
		}
	}
}

// round returns the same story each time, with other prices, accounts and orders.
func round(n int) []Beat {
	accounts := []string{"admin", "backup", "deploy"}
	attacked, clumsy := accounts[n%len(accounts)], accounts[(n+1)%len(accounts)]
	first := int64(1001 + 3*n)
	beats := []Beat{
		order(300, first, "placed"), order(1500, first, "paid"),
		order(900, first+1, "placed"),
		order(6500, first+2, "placed"), order(8800, first+2, "paid"),
		login(600, attacked, "failed"), login(1100, attacked, "failed"), login(1600, attacked, "failed"), login(2300, attacked, "ok"),
		login(7100, clumsy, "failed"), login(7600, clumsy, "failed"), login(8600, clumsy, "ok"),
	}
	if last := &beats[len(beats)-1]; n == 0 {
		last.NearMiss, last.Question = "break-in", "Why did this login to "+clumsy+" not fire break-in? It had failed only twice:"
	}
	for at := quoteInterval; at <= roundLength; at += quoteInterval {
		price := 100 + 3*math.Sin((time.Duration(n)*roundLength+at).Seconds()*0.7)
		if at == time.Second || at == 6*time.Second {
			price += 9
		}
		beats = append(beats, beat(at, "/quotes", "symbol", core.StringValue("ACME"), "price", core.FloatValue(math.Round(price*100)/100)))
	}
	slices.SortStableFunc(beats, func(a, b Beat) int { return cmp.Compare(a.At, b.At) })
	return beats
}

func order(millis time.Duration, number int64, state string) Beat {
	return beat(millis*time.Millisecond, "/orders", "order", core.IntValue(number), "state", core.StringValue(state))
}

func login(millis time.Duration, account, result string) Beat {
	return beat(millis*time.Millisecond, "/logins", "account", core.StringValue(account), "login", core.StringValue(result))
}

func beat(at time.Duration, topic, keyName string, key core.Value, name string, value core.Value) Beat {
	return Beat{At: at, Event: &core.Event{Topic: topic, Fields: []core.Field{{Name: keyName, Value: key}, {Name: name, Value: value}}}}
}
