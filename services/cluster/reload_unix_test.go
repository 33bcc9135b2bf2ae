//go:build unix

package cluster_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/espalier-pubsub/espalier/internal/brokertest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

func TestAFollowerKeepsTheLastGoodReloadForWhenItLeads(t *testing.T) {
	nats := brokertest.JetStream(t, nil)
	leader, follower := join(t, nats, "", ""), join(t, nats, "", "")
	reload := func(n *node, more string) {
		ct.Must(t, os.WriteFile(n.file, []byte(document("", more)), 0o600))
		ct.Must(t, syscall.Kill(os.Getpid(), syscall.SIGHUP))
	}
	reload(leader, `<allow origin="https://leader.example"/>`)
	leader.says("reloaded ")
	ct.Says(t, follower.ask("GET", "/v1/config", "").body, "leader.example")
	follower.says("reloaded ")
	reload(follower, `<allow origin="https://follower.example"/>`)
	follower.saysTimes("reloaded ", 2)
	reload(follower, `<dispatcher use="nothing"/>`)
	follower.says("did not reload ")
	leader.stop()
	leader.exits(0)
	ct.Says(t, follower.ask("GET", "/v1/config", "").body, "follower.example")
}
