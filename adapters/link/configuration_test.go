package link_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/linktest"
)

func check(t *testing.T, body string) error {
	_, err := config.Parse(ct.File, linktest.Document(body), ct.Registry(t, components...))
	return err
}

func TestBadConfigurationsAreRefusedWithTheirPlace(t *testing.T) {
	bridge := func(attributes string) string {
		return `<services><service use="bridge" ` + attributes + `/></services>`
	}
	const in, out = `direction="in" url="mqtt://127.0.0.1" `, `direction="out" url="mqtt://127.0.0.1" `
	for body, says := range map[string]string{
		bridge(`direction="in" url="kafka://127.0.0.1"`):                                     "one of amqp, amqps, mqtt, mqtts, nats, tls",
		bridge(`direction="in" url="127.0.0.1:1883"`):                                        "must have the form mqtt://",
		bridge(`direction="in" url="mqtt://u:s3cret%zz@127.0.0.1"`):                          "must have the form",
		bridge(`direction="in" url="mqtt://u:s3cret/x@127.0.0.1"`):                           "must have the form",
		bridge(`direction="in" url="mqtt://u:1/s3cret@127.0.0.1"`):                           "must have the form",
		bridge(`direction="in" url="mqtt://127.0.0.1?password=s3cret"`):                      "must have the form",
		bridge(`direction="in" url="mqtt://127.0.0.1:70000"`):                                "must have the form",
		bridge(`direction="in" url="mqtt://127.0.0.1/topic"`):                                "has no path",
		bridge(`direction="in" url="mqtt://u:s3cret@127.0.0.1" user="v"`):                    "both in url and beside it",
		bridge(`direction="in" url="nats://127.0.0.1" session="s"`):                          "has no sessions",
		bridge(`direction="in" url="nats://127.0.0.1" remote="a..b"`):                        `no such segment as ""`,
		bridge(`direction="in" url="nats://127.0.0.1" remote="sensors/#"`):                   "its filters look like a.*.b.>",
		bridge(`direction="in" url="mqtts://127.0.0.1" cert="cert.pem"`):                     "given together",
		bridge(`direction="in" url="mqtts://127.0.0.1" ca="payload_test.go"`):                "no certificate in PEM",
		bridge(`direction="in" url="mqtts://127.0.0.1" ca="missing.pem"`):                    "missing.pem",
		bridge(in + `ca="ca.pem"`):                                                           "in the clear",
		bridge(in + `remote="a/#/b"`):                                                        "only be the last segment",
		bridge(in + `remote="a/b+"`):                                                         "its filters look like a/+/b/#",
		bridge(in + `remote="$share/group/a"`):                                               "shared subscription",
		bridge(in + `local="/a/**"`):                                                         "no wildcards",
		bridge(in + `exchange="x"`):                                                          "exchange is not for a bridge to an MQTT broker",
		bridge(in + `maxAge="1h"`):                                                           "not for a bridge that only receives",
		bridge(in + `version="3.1.1" password="s3cret"`):                                     "only with a user",
		bridge(out + `maxDeliveries="3"`):                                                    "without a deadLetter",
		bridge(in+`name="n"`) + bridge(out+`name="n"`):                                       "a name of its own",
		bridge(in + `><subscription><filtre/></subscription></service><service use="links"`): `did you mean "filter"`,
		`<dispatcher use="nats" url="nats://127.0.0.1" prefix="a.*"/>`:                       "no wildcards",
		`<dispatcher use="nats" url="mqtt://127.0.0.1"/>`:                                    "one of nats, tls",
		strings.Repeat(`<dispatcher use="amqp" url="amqp://127.0.0.1"/>`, 2):                 "the same broker and topics",
	} {
		err := check(t, body)
		if err == nil || !strings.Contains(err.Error(), says) || core.Problems(err)[0].Line != 2 || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s\ngot %v, want: %s", body, err, says)
		}
	}
	ct.Refused(t, ct.Check(t, bridge(out), components...), core.CodeMissingNeed, `"mailbox"`)
	ct.Must(t, ct.Check(t, bridge(in), components...))
	ct.Must(t, check(t, `<dispatcher use="amqp" url="amqp://127.0.0.1"/><dispatcher use="amqp" url="amqp://127.0.0.1" exchange="other"/>`))
}

func TestADriverChecksAFilterOnContent(t *testing.T) {
	driver := link.Driver{
		Name: "content-broker", Broker: "a router", ExampleURL: "router://127.0.0.1", Schemes: map[string]int{"router": 1},
		Filter:      func([]core.Constraint) string { return "true" },
		CheckFilter: func(filter string) error { _, err := strconv.ParseBool(filter); return err },
		New:         func(*core.Args, link.Endpoint) (link.Dial, error) { return nil, nil },
	}
	f := linktest.Far{Params: []string{"url", "router:127.0.0.1:9"}}
	ct.Must(t, ct.Check(t, f.With("remote", "false").Bridge("in"), link.Bridge(driver)))
	ct.Refused(t, ct.Check(t, f.With("remote", "maybe").Bridge("in"), link.Bridge(driver)), core.CodeBadValue, "not a filter of a router", "maybe")
}
