package auth_test

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	. "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/auth"
)

// access reads such as "publish /a" and "consume subscription/x ada".
func access(text string) core.Access {
	action, rest, _ := strings.Cut(text, " ")
	name, other, _ := strings.Cut(rest, " ")
	switch a := (core.Access{Action: core.Action(action)}); a.Action {
	case core.ActionPublish, core.ActionRead:
		return core.Access{Action: a.Action, Event: &core.Event{Topic: name, Recipient: other}}
	case core.ActionManage, core.ActionSubscribe:
		return core.Access{Action: a.Action, Topic: name}
	case core.ActionRequest:
		return core.Access{Action: a.Action, Name: rest}
	default:
		return core.Access{Action: a.Action, Name: name, Owner: other}
	}
}

// allowed lists those who may, with - for the anonymous.
func allowed(t *testing.T, b *core.Broker, what string) string {
	var names []string
	for _, name := range []string{"", "ada", "bob", "eve", "root"} {
		want := core.CodeDenied
		if name == "" {
			want = core.CodeUnauthenticated
		}
		if err := b.CheckAccess(core.Principal{Name: name}, access(what)); err != nil {
			Refused(t, err, want, "not allowed to")
		} else if names = append(names, name); name == "" {
			names[0] = "-"
		}
	}
	return strings.Join(names, " ")
}

const all, users = "- ada bob eve root", "ada bob eve root"

func TestWhoMayDoWhat(t *testing.T) {
	for _, c := range []struct {
		name, params, perms string
		want                map[string]string
	}{
		{"no rules", "", "", map[string]string{
			"publish /a": all, "read ": all, "subscribe": all, "manage /a": all, "protocol poll": all, "request GET /kn": all, "browse x": all,
			"administer /v1/config": "root", "consume queue/ada": "ada root", "consume queue/jobs bob": "root",
			"consume subscription/x bob": "bob root", "consume journal/who/x/kn_journal": all,
		}},
		{"the door binds every protocol", "", "allowgroup noinherit GET /kn staff\nallowuser inherit POST /kn ada", map[string]string{
			"read /a/b": "ada bob", "read ": "ada bob", "subscribe": "ada bob", "publish /a": "ada", "publish ": "ada", "manage /a": "ada",
			"request HEAD /kn/a": "ada bob", "request DELETE /kn": "ada", "request GET /knave": all, "register x": "ada",
			"consume subscription/x": "ada bob",
		}},
		{"a denial alone leaves the other users in", "", "denyuser inherit GET /kn eve", map[string]string{"read /a": "ada bob root", "publish /a": all}},
		{"noinherit", "", "allowuser noinherit notify /kn/a ada\nallowuser noinherit route /kn/a/ bob", map[string]string{
			"publish /a": "ada", "publish a": "ada", "publish /a/": "ada", "publish /a/b": all, "publish /ab": all, "publish /A": all,
			"read /a": "bob", "subscribe /a": "bob", "read /a/b": all, "subscribe": all,
		}},
		{"the nearest allowance, and every denial", "", `allowgroup inherit route /kn/a staff
			denyuser inherit route /kn/a bob
			allowuser inherit route /kn/a/b bob,eve
			denyuser inherit route /kn/a/b root
			allowuser inherit route /kn/c ada
			allowuser inherit route /kn/c/open *`, map[string]string{
			"read /a": "ada", "read /a/x/y": "ada", "read /a/b/c": "eve", "read /c/open/x": all, "read /c/shut": "ada",
			"read /c/open/../shut": "ada", "read /c/shut/../open": "ada", "read /x/../c": "ada", "read //c": "ada", "read /../../c": "ada",
			"read /./c": "ada", "read /c/../x": "ada", "read /c/open/.x": all,
		}},
		{"topics and the router's configuration", "", "allowuser noinherit topic /kn/a/kn_routes ada\nallowuser inherit topic /kn bob\nallowuser notify /kn/kn_config eve", map[string]string{
			"manage /a": "ada", "manage /a/b": "bob", "administer /kn_config": "eve root", "administer /v1/config": "root",
		}},
		{"a topic with no managers", "", "allowuser notify /kn/a ada,bob\nallowuser route /kn/a ada,eve\nallowuser topic /kn/a/b eve", map[string]string{
			"manage /a": "ada", "manage /a/c": "ada", "manage /a/b": "eve", "manage /a/b/../c": "", "manage /other": all,
		}},
		{"administration", "", "allowuser administer / ada\nallowuser administer /metrics ada,bob\ndenyuser administer / root", map[string]string{
			"administer configuration": "ada", "administer /metrics": "ada bob", "administer /metrics/../v1/config": "ada", "consume queue/bob": "ada bob",
		}},
		{"mailboxes", "", "allowgroup consume /queue/jobs staff\ndenyuser consume /subscription eve\nallowuser notify /queue/jobs bob", map[string]string{
			"consume queue/jobs": "ada bob root", "consume queue/eve": "eve root", "consume subscription/x eve": "root", "consume queue/jobs/../eve": "",
			"publish /a jobs": "bob", "publish /a ada": all,
		}},
		{"protocols and other actions", "", "allowuser protocol /TupleSpace ada\nallowuser protocol / bob\nallowuser action:register /files eve\nallowuser POST /kn ada", map[string]string{
			"protocol tuplespace": "ada", "protocol poll": "bob", "protocol authenticate": all, "register files": "eve", "register other": "ada",
		}},
		{"required", `required="true"`, "", map[string]string{
			"publish /a": users, "read /a": users, "subscribe": users, "protocol poll": users, "request GET /console/": users, "browse x": users,
			"consume subscription/x": users, "request GET /v1/stream": all, "protocol authenticate": all,
		}},
		{"required, with something public", `required="true"`, "allowuser route /kn/news *", map[string]string{
			"subscribe": all, "read /news/1": all, "read /a": users, "read /news/../a": users, "publish /news": users,
		}},
		{"another prefix", `prefix="/"`, "allowuser notify /a ada", map[string]string{"publish /a/b": "ada", "publish /kn/a": all}},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newFolder(t, c.perms).start(c.params).Broker()
			for what, want := range c.want {
				if got := allowed(t, b, what); got != want {
					t.Errorf("%s: %q may, want %q", what, got, want)
				}
			}
		})
	}
}

type plainRule struct {
	deny, inherit bool
	url, user     string
}

// plainlyAllows is the manual's page, with no tree.
func plainlyAllows(rules []plainRule, user, url string) bool {
	nearest, listed := -1, true
	for _, r := range rules {
		switch {
		case url != r.url && (!r.inherit || !strings.HasPrefix(url, r.url+"/")):
		case r.deny && (user == "" || user == r.user):
			return false
		case r.deny:
		case len(r.url) > nearest:
			nearest, listed = len(r.url), user == r.user
		case len(r.url) == nearest:
			listed = listed || user == r.user
		}
	}
	return listed
}

func TestATopicPassesAsItIsWrittenAndAsItCleansUp(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 1))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	pathOf := func(segments ...string) (url string) {
		for range random.IntN(4) {
			url += "/" + pick(segments...)
		}
		return url
	}
	f := newFolder(t, "")
	r, outcomes := f.start(""), map[bool]int{}
	for range 60 {
		var rules []plainRule
		var perms string
		for range 1 + random.IntN(6) {
			rule := plainRule{random.IntN(3) == 0, random.IntN(2) == 0, "/kn" + pathOf("a", "b"), pick("ada", "bob")}
			rules = append(rules, rule)
			perms += fmt.Sprintln(map[bool]string{true: "denyuser", false: "allowuser"}[rule.deny], map[bool]string{true: "inherit", false: "noinherit"}[rule.inherit], "route", rule.url, rule.user)
		}
		f.write("perms", perms)
		r.Clock.Advance(settling)
		for range 200 {
			topic, user := pathOf("a", "b", "a", "b", "ab", "..", ".", ""), pick("", "ada", "bob")
			readings := []string{"/kn" + topic, path.Join("/kn", path.Clean("/"+topic))}
			if topic == "/" { // the broker takes it for no topic
				readings[0] = "/kn"
			}
			want := !slices.ContainsFunc(readings, func(url string) bool { return !plainlyAllows(rules, user, url) })
			if outcomes[want]++; r.Broker().Allows(core.Principal{Name: user}, access("read "+topic)) != want {
				t.Fatalf("%q reading %q: want %v under\n%s", user, topic, want, perms)
			}
		}
	}
	if min(outcomes[true], outcomes[false]) < 2000 {
		t.Errorf("the cases are lopsided: %v", outcomes)
	}
}

func TestWhatWouldProtectNothingIsRefused(t *testing.T) {
	f := newFolder(t, "\nallowuser inherit route /secret ada")
	check := func(service string) error { return Check(t, "<services>"+service+"</services>", auth.Service) }
	Refused(t, check(f.service("")), core.CodeBadValue, "perms:2", `is "/kn/secret"`)
	Refused(t, check(f.service(`authorize="false"`)), core.CodeBadValue, "nothing would enforce")
	Refused(t, check(f.service(`prefix="kn"`)), core.CodeBadValue, "must begin with /")
	Refused(t, check(`<service use="auth" perms="missing"/>`), core.CodeNotFound, "test.xml:2", "missing")
}

func TestNamesThatNoFileHasDrawWarnings(t *testing.T) {
	r := newFolder(t, "denygroup route /kn staf\ndenyuser route /kn adda").start("")
	Says(t, r.Log.String(), `perms:1: the group file does not have the group \"staf\"`, `perms:2: the passwd file does not have the user \"adda\"`)
}

func TestAFilterCannotReaddressAnEventPastThePermissions(t *testing.T) {
	readdress := core.InputFilter{Name: "readdress", New: func(*core.Setup) (core.Admit, error) {
		return func(_ *core.Tx, e *core.Event) (*core.Event, error) {
			e = e.Derive()
			e.Topic = "/secret"
			return e, nil
		}, nil
	}}
	f := newFolder(t, "allowuser notify /kn/secret ada")
	r := Start(t, `<inputFilters><filter use="readdress"/></inputFilters><services>`+f.service("")+`</services>`, auth.Service, readdress)
	r.As("ada").Publish(`{"@topic":"/open"}`)
	_, err := r.As("bob").Try(`{"@topic":"/open"}`)
	Refused(t, err, core.CodeDenied, `publish to "/secret"`)
}

func TestAStandingSubscriptionReadsEverything(t *testing.T) {
	f := newFolder(t, "allowuser route /kn ada")
	r := Start(t, `<services>`+f.service("")+`</services><subscribe name="audit"><filter/></subscribe>`, auth.Service)
	r.Publish(`{"@id":"e1","@topic":"/secret"}`)
	Says(t, r.Log.String(), "subscription=audit events=[e1]")
}
