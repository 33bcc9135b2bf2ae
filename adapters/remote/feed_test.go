package remote_test

import (
	"testing"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

func TestAFeedHasOnlyTheTapsOfItsOwnSession(t *testing.T) {
	t.Parallel()
	sv := serve(t, "")
	owner, other := espalier.Attach(sv.Broker()), espalier.Attach(sv.Broker())
	fed := subscribe(t, owner, `<feed name="f"/>`)
	subscribe(t, owner, `<tap name="f"><GT name="n" value="1"/></tap>`)
	subscribe(t, owner, `<tap name="f"><GT name="n" value="2"/></tap>`)
	stray := subscribe(t, other, `<tap name="f"/>`)
	sv.Publish(numbered(1) + numbered(3) + numbered(2))
	expect(t, fed, "3 2")
	expect(t, stray, "1 3 2")
	_, err := other.Send(t.Context(), `<feedMark name="f"/>`)
	ct.Refused(t, err, core.CodeNotFound, `no feed named "f"`)
}

func TestAMarkWaitsForRoomInTheFeed(t *testing.T) {
	t.Parallel()
	sv := serve(t, `<limits outbox="64KiB"/>`)
	c := espalier.Attach(sv.Broker())
	fed := subscribe(t, c, `<feed name="f"/>`)
	subscribe(t, c, `<tap name="f"/>`)
	large := servetest.Numbered(1, 40<<10)
	large.ID = "large"
	_, err := c.Publish(t.Context(), large)
	ct.Must(t, err)
	ct.Equal(t, send(t, c, `<feedMark name="f"/>`), `<protocol><marked/></protocol>`)
	expect(t, fed, "large")
	ct.Equal(t, send(t, c, `<feedMark name="f"/>`), `<protocol><marked number="1"/></protocol>`)
	expect(t, fed, "1")
}
