package elvin

import (
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// limit is a connection option that bounds a notification. A router drops one that is over it, or hangs up.
type limit struct {
	name string
	most int
}

type limits struct{ packet, count, name, text, opaque limit }

func wishedLimits() limits {
	return limits{
		packet: limit{"Packet.Max-Length", largestPacket}, count: limit{"Attribute.Max-Count", 2048}, name: limit{"Attribute.Name.Max-Length", 2048},
		text: limit{"Attribute.String.Max-Length", largestPacket}, opaque: limit{"Attribute.Opaque.Max-Length", largestPacket},
	}
}

func (l *limits) all() []*limit { return []*limit{&l.packet, &l.count, &l.name, &l.text, &l.opaque} }

// spellings are the standard name, and the one that older routers know.
func (l *limit) spellings() []string { return []string{l.name, "router." + strings.ToLower(l.name)} }

func (l *limits) options() (options []core.Field) {
	for _, each := range l.all() {
		for _, name := range each.spellings() {
			options = append(options, core.Field{Name: name, Value: core.IntValue(int64(each.most))})
		}
	}
	return options
}

// lowerTo takes the router's answer to the options.
func (l *limits) lowerTo(options []core.Field) {
	granted := &core.Event{Fields: options}
	for _, each := range l.all() {
		for _, name := range each.spellings() {
			if most, ok := granted.Get(name).Int(); ok && most > 0 {
				each.most = int(min(int64(each.most), most))
			}
		}
	}
}

func (l *limits) check(attributes []core.Field, packetSize int) error {
	for _, a := range attributes {
		b, _ := a.Value.Bytes()
		text, _ := a.Value.Text()
		switch {
		case len(a.Name) > l.name.most:
			return l.name.exceeded("the name " + core.Quote(a.Name))
		case len(text) > l.text.most:
			return l.text.exceeded("the value of " + core.Quote(a.Name))
		case len(b) > l.opaque.most:
			return l.opaque.exceeded("the value of " + core.Quote(a.Name))
		}
	}
	if len(attributes) > l.count.most {
		return l.count.exceeded("the number of attributes, with those of the envelope,")
	}
	if packetSize > l.packet.most {
		return l.packet.exceeded("the notification")
	}
	return nil
}

func (l *limit) exceeded(what string) error {
	return core.Errorf(core.CodeTooLarge, "%s is over the connection's %s of %d", what, l.name, l.most)
}
