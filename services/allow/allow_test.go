package allow_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/allow"
)

func TestOnlyWhatIsNamedIsAllowed(t *testing.T) {
	plan := core.Select(content.Dispatcher).
		Configure(allow.Allow, "origin", "https://App.example/, http://localhost:3000", "host", "events.example").
		Configure(allow.Allow, "url", "https://hooks.example/team/", "admin", "192.0.2.0/24 2001:db8::1")
	broker, err := core.Start(t.Context(), plan, core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close(t.Context())
	admin := func(b *core.Broker, address string) bool { return allow.Admin(b, netip.MustParseAddr(address)) }
	for _, c := range []struct {
		allows           func(*core.Broker, string) bool
		allowed, refused string
	}{
		{allow.Origin, "https://app.example https://app.example:443 http://localhost:3000",
			"http://app.example https://app.example:444 https://a.app.example https://app.example.org http://localhost null https://hooks.example"},
		{allow.Host, "events.example EVENTS.example.:8000", "a.events.example events.example@other.example app.example"},
		{allow.URL, "https://hooks.example/team https://hooks.example:443/team/a?b=c",
			"https://hooks.example/ https://hooks.example/teams http://hooks.example/team https://hooks.example/team/../x " +
				"https://hooks.example/team/%2e%2e/x https://hooks.example@other.example/team https://app.example/"},
		{admin, "192.0.2.7 ::ffff:192.0.2.7 2001:db8::1", "192.0.3.7 127.0.0.1 2001:db8::2"},
	} {
		for want, names := range map[bool]string{true: c.allowed, false: c.refused} {
			for name := range strings.FieldsSeq(names) {
				if c.allows(broker, name) != want {
					t.Errorf("%s: want %v", name, want)
				}
			}
		}
	}
}

func TestWhatCannotBeMeantIsRefusedWithItsCause(t *testing.T) {
	for want, params := range map[string][]string{
		"allows nothing":      nil,
		"name each origin":    {"origin", "*"},
		"name each host":      {"url", "https://*.example"},
		"scheme and a host":   {"url", "user:secret@hooks.example"},
		"has no path":         {"origin", "https://app.example/page"},
		"just a name":         {"host", "https://events.example"},
		"neither an address ": {"admin", "everyone"},
	} {
		err := core.Select(content.Dispatcher).Configure(allow.Allow, params...).Check()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
