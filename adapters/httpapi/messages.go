package httpapi

import (
	"bytes"
	"net/http"
	"strconv"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/web"
)

// postMessage refuses in JSON, like every route, unless the client asks for XML.
func postMessage(w http.ResponseWriter, r *http.Request, session *core.Session) error {
	err := handleMessage(w, r, session)
	if err == nil || !strings.Contains(r.Header.Get("Accept"), "/xml") {
		return err
	}
	web.WriteErrorAs(w, err, web.XML, message(parser.ErrorElement(err)))
	return nil
}

func message(content *core.Element) []byte {
	return append(parser.AppendElement(nil, core.NewElement("message").Add(content)), '\n')
}

func handleMessage(w http.ResponseWriter, r *http.Request, session *core.Session) error {
	limits := session.Broker().Limits()
	text, err := web.ReadText(r, limits.Request, "request")
	if err != nil {
		return err
	}
	content, err := parser.Message("", text, limits)
	switch {
	case len(text) > limits.Subscription: // only events may be so long
		return publishMessage(w, r, session, text, err)
	case err != nil:
		return err
	case content.Is("publish"), content.Is("events"), content.Is("event"):
		return publishMessage(w, r, session, text, nil)
	case content.Is("protocol"):
		return protocolMessage(w, r, session, content)
	case onlyProtocolOwns(session.Broker(), content):
		return protocolMessage(w, r, session, core.NewElement("protocol").Add(content))
	}
	source, err := parser.Source(content)
	if err != nil {
		return err
	}
	source.Text = text
	return subscribeMessage(w, r, session, source)
}

// onlyProtocolOwns tells a bare protocol tag from a bare subscription.
func onlyProtocolOwns(broker *core.Broker, tag *core.Element) (owns bool) {
	for _, c := range broker.Components() {
		if d := c.Declaration(); d.Kind.OwnsTag() && d.Kind != core.KindPolicy && tag.Is(d.Name) {
			if owns = d.Kind == core.KindProtocol; !owns {
				break
			}
		}
	}
	return owns
}

func protocolMessage(w http.ResponseWriter, r *http.Request, session *core.Session, protocol *core.Element) error {
	answers, err := session.Send(r.Context(), protocol)
	if err == nil {
		web.Reply(w, web.XML, message(answers))
	}
	return err
}

// publishMessage returns ifNoEvents, if that is given, when the message turns out to be of another kind.
func publishMessage(w http.ResponseWriter, r *http.Request, session *core.Session, text []byte, ifNoEvents error) error {
	p := newPosting(r, session)
	defer p.release()
	if err := p.read(nil, bytes.NewReader(text)); err != nil { // the text has left the request's charset
		if ifNoEvents != nil && len(p.Events) == 0 && core.CodeOf(err) == core.CodeUnknownTag {
			return ifNoEvents
		}
		return err
	}
	result, err := p.publish(r, session)
	if err != nil {
		return err
	}
	counts := []string{"accepted", strconv.Itoa(result.Accepted)}
	if result.Duplicates > 0 {
		counts = append(counts, "duplicates", strconv.Itoa(result.Duplicates))
	}
	if result.Dropped > 0 {
		counts = append(counts, "dropped", strconv.Itoa(result.Dropped))
	}
	web.Reply(w, web.XML, message(core.NewElement("published", counts...)))
	return nil
}

// subscribeMessage streams one document, so that an XML parser can read it as it comes.
func subscribeMessage(w http.ResponseWriter, r *http.Request, session *core.Session, source core.Source) error {
	subscription, err := session.Subscribe(r.Context(), source)
	if err != nil {
		return err
	}
	stream := web.OpenStreamAs(w, r, web.XML)
	stream.Send("", parser.AppendElement([]byte("<notifications>"), core.NewElement("ready", "subscription", subscription.ID())))
	reason := relay(stream, subscription, parser.AppendNotificationXML, false)
	stream.Send("", append(parser.AppendElement(nil, parser.ErrorElement(reason)), "</notifications>"...))
	_ = stream.Flush()
	return nil
}
