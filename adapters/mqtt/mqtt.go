// Package mqtt links Espalier to an MQTT broker, in version 5 or 3.1.1 of the protocol.
package mqtt

import (
	"context"
	"crypto/rand"
	"math"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
)

// Driver speaks MQTT.
var Driver = link.Driver{
	Name:       "mqtt",
	Broker:     "an MQTT broker",
	ExampleURL: "mqtt://127.0.0.1:1883",
	Schemes:    map[string]int{"mqtt": 1883},
	TLSSchemes: map[string]int{"mqtts": 8883},
	Params: core.Params{
		core.Choice("version", "5", "3.1.1").Default("5").Doc("For MQTT: the version of the protocol."),
		core.Choice("qos", "0", "1").Default("1").Doc("For MQTT: 1 has each message acknowledged; with 0 any may be lost unnoticed."),
	},
	// Topics that begin with $ are the broker's own, and no filter that begins with a wildcard matches them.
	Topics: &link.Topics{Separator: "/", One: "+", Rest: "#", ReservedFirst: "$", Shared: "$share", EmptySegments: true},
	New:    newDial,
}

// Dispatcher is the dispatcher "mqtt".
var Dispatcher = link.Dispatcher(Driver)

const (
	// mostWaiting is how many messages may wait to be delivered before the connection is no longer read.
	mostWaiting = 1024

	longestString = math.MaxUint16
	largestPacket = 1<<28 - 1
	mostLevels    = 200 // MQTT sets no limit, but Mosquitto hangs up past this one
)

// settings are what both versions connect with.
type settings struct {
	link.Endpoint
	qos byte
}

func newDial(args *core.Args, to link.Endpoint) (link.Dial, error) {
	s, connect := settings{Endpoint: to, qos: args.String("qos")[0] - '0'}, connect5
	if args.String("version") != "5" {
		connect = connect3
		if to.User == "" && to.Password != "" {
			return nil, args.Errorf("password", "MQTT 3.1.1 takes a password only with a user")
		}
	}
	if to.URL.Path != "" && to.URL.Path != "/" {
		return nil, args.Errorf("url", "the URL of an MQTT broker has no path")
	}
	return func(ctx context.Context, host link.Host) (link.Conn, error) { return connect(ctx, s, host) }, nil
}

// clientID keeps to the 23 letters and digits that every broker must take.
func (s settings) clientID() string {
	if s.Session != "" {
		return s.Session
	}
	return ("espalier" + rand.Text())[:23]
}

func (s settings) keepAlive() time.Duration {
	return min(max(s.Timeout, time.Second), math.MaxUint16*time.Second)
}

// checkTopic spares the connection a topic or filter that the broker would answer by hanging up.
func checkTopic(topic string) error {
	if len(topic) > longestString {
		return link.Refusal("the topic has %d bytes, and MQTT takes %d", len(topic), longestString)
	}
	if levels := strings.Count(topic, "/") + 1; levels > mostLevels {
		return link.Refusal("the topic has %d levels, and the most for MQTT is %d", levels, mostLevels)
	}
	return nil
}

func checkSize(size, most int) error {
	if size > most {
		return core.Errorf(core.CodeTooLarge, "a packet of %d bytes is past the MQTT broker's maximum of %d", size, most)
	}
	return nil
}
