package auth_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	. "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/auth/internal/accessfile"
	"github.com/espalier-pubsub/espalier/services/web"
)

// compare runs the two in turn, and reports the second's time and how it compares with the first's.
func compare(b *testing.B, unit string, per int, base, subject func()) {
	var spent [2]time.Duration
	for b.Loop() {
		for i, work := range [...]func(){base, subject} {
			start := time.Now()
			work()
			spent[i] += time.Since(start)
		}
	}
	b.ReportMetric(float64(spent[1].Nanoseconds())/float64(b.N*per), unit)
	b.ReportMetric(float64(spent[1])/float64(spent[0]), "cost-ratio")
}

// BenchmarkReading delivers to 100 subscribers under 10,000 rules, against no auth service.
func BenchmarkReading(b *testing.B) {
	const subscribers, events = 100, 50
	perms := []byte("allowgroup inherit GET /kn staff\ndenyuser inherit route /kn/sites eve\n")
	for i := range 10_000 {
		perms = fmt.Appendf(perms, "allowgroup inherit route /kn/sites/%d staff\n", i)
	}
	deliver := func(r *Rig) func() {
		var subscriptions []*core.Subscription
		for range subscribers {
			subscriptions = append(subscriptions, r.As("ada").Subscribe("<filter/>"))
		}
		room := make([]core.Notification, 0, events)
		return func() {
			batch := make([]*core.Event, events)
			for i := range batch {
				batch[i] = &core.Event{Topic: fmt.Sprintf("/sites/%d/temperature", i)}
			}
			_, err := r.Session.Publish(b.Context(), batch...)
			Must(b, err)
			for _, s := range subscriptions {
				if taken, _ := s.Take(room); len(taken) != events {
					b.Fatalf("%d of %d events came", len(taken), events)
				}
			}
		}
	}
	compare(b, "ns/delivery", subscribers*events, deliver(Start(b, "")), deliver(newFolder(b, string(perms)).start("")))
}

// BenchmarkRememberedPassword admits 10,000 requests, against one bcrypt check.
func BenchmarkRememberedPassword(b *testing.B) {
	const requests = 10_000
	hash, err := accessfile.HashPassword("right")
	Must(b, err)
	f := newFolder(b, "")
	f.write("passwd", "ada:"+string(hash))
	broker := f.start("").Broker()
	gatekeeper, _ := core.Find[web.Gatekeeper](broker)
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	request.SetBasicAuth("ada", "right")
	admit := func() {
		for range requests {
			session := broker.Session(core.Client{})
			if err := gatekeeper.Admit(request, session); err != nil {
				b.Fatal(err)
			}
			session.Close()
		}
	}
	admit()
	compare(b, "ns/request", requests, func() { hash.Matches("right") }, admit)
}
