package auth_test

import (
	"strings"
	"testing"

	. "github.com/espalier-pubsub/espalier/internal/configtest"
	dt "github.com/espalier-pubsub/espalier/internal/durabletest"
	"github.com/espalier-pubsub/espalier/services/auth/internal/accessfile"
)

func TestARemovedUsersSubscriptionsEndWithAGapNotice(t *testing.T) {
	s := startSite(t, guarded+"allowgroup consume /queue/jobs staff", "")
	s.must("ada", "PUT /v1/subscriptions/pulled", delivered("<pull/>"))
	s.must("ada", "PUT /v1/subscriptions/pushed", "<filter/>")
	s.must("ada", "PUT /v1/queues/jobs/topics/**", "")
	s.must("bob", "PUT /v1/subscriptions/bobs", delivered("<pull/>"))
	s.must("ada", "GET /kn?"+kn("do_method", "route", "kn_from", "/secret", "kn_to", "/secret/copy"), "")
	holds := func(mailbox string) dt.Lines { return dt.Parse(t, s.must("root", "GET /v1/"+mailbox+"/events", "")) }
	s.must("", "POST /v1/events", `{"@topic":"/open","@id":"before"}`)

	Must(t, accessfile.RemoveUser(s.path("passwd"), "ada"))
	s.clock.Advance(3 * settling)
	s.must("", "POST /v1/events", `{"@topic":"/open","@id":"after"}`)
	for _, mailbox := range []string{"subscriptions/pulled", "subscriptions/pushed", "queues/jobs"} {
		Equal(t, holds(mailbox).String(), "before gap(-1)")
		Says(t, holds(mailbox)[1].Reason, "not in the passwd file")
	}
	Equal(t, holds("subscriptions/bobs").String(), "before after")
	Says(t, s.must("root", "GET /v1/subscriptions/pulled", ""), `"state":"suspended"`, "not in the passwd file")
	Says(t, s.must("root", "GET /v1/subscriptions/pushed", ""), `"state":"suspended"`)
	Equal(t, len(s.Subscriptions()), 1)

	// A new plan tries to put it back in force, as a start does.
	Must(t, s.Apply(t.Context(), s.Plan()))
	Says(t, s.must("root", "GET /v1/subscriptions/pulled", ""), `"state":"suspended"`, "not in the passwd file")
	s.write("passwd", entry("root", passwordOf("root"))+entry("ada", passwordOf("ada")))
	s.clock.Advance(settling)
	s.must("ada", "PUT /v1/subscriptions/pulled", delivered("<pull/>"))
	s.must("ada", "POST /v1/events", `{"@topic":"/secret","@id":"back"}`)
	Equal(t, strings.HasSuffix(holds("subscriptions/pulled").String(), " gap(-1) back"), true)
}
