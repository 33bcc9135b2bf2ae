package stream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/web"
)

var verbs = []string{"publish", "subscribe", "unsubscribe", "message", "read", "ack"}

// longestRef bounds what is kept of a request for as long as its reply waits.
const longestRef = 64 << 10

// request is a WebSocket message from a client: a JSON object with one verb.
type request struct {
	ref      json.RawMessage // any value, which the reply repeats
	verb     string
	argument json.RawMessage
}

// key stops the decoding at the first that is unknown, since a message has room for millions.
type key string

func (k *key) UnmarshalText(text []byte) error {
	if *k = key(text); *k != "ref" && !slices.Contains(verbs, string(*k)) {
		return core.Errorf(core.CodeUnknownParameter, "unknown key %s in the message%s", core.Quote(string(*k)), core.Suggest(string(*k), verbs))
	}
	return nil
}

func parseRequest(message []byte) (r request, err error) {
	var members map[key]json.RawMessage
	if !utf8.Valid(message) {
		return r, core.Errorf(core.CodeSyntax, "the message is not UTF-8")
	}
	if err := json.Unmarshal(message, &members); core.CodeOf(err) == core.CodeUnknownParameter {
		var only struct{ Ref json.RawMessage }
		_ = json.Unmarshal(message, &only) // it is an object, as it has a key
		return request{ref: only.Ref}, err
	} else if err != nil {
		problem := `a message is a JSON object such as {"subscribe":"<filter/>"}`
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			problem += fmt.Sprintf("; at byte %d: %v", syntax.Offset, syntax)
		}
		return r, core.Errorf(core.CodeSyntax, "%s", problem)
	}
	r.ref = members["ref"]
	if delete(members, "ref"); len(members) != 1 {
		return r, core.Errorf(core.CodeBadStructure, "a message has exactly one of the keys %s", strings.Join(verbs, ", "))
	}
	for verb, argument := range members {
		r.verb, r.argument = string(verb), argument
	}
	return r, nil
}

// text returns the argument if it is a string.
func (r request) text() ([]byte, error) {
	var text string
	if r.argument[0] != '"' || json.Unmarshal(r.argument, &text) != nil {
		return nil, core.Errorf(core.CodeBadValue, "%q takes a string", r.verb)
	}
	return web.MarkUTF8([]byte(text)), nil
}

func (s *socket) handle(ctx context.Context, message []byte, limits *core.Limits) {
	r, err := parseRequest(message)
	if len(r.ref) > longestRef {
		r.ref, err = nil, core.Errorf(core.CodeTooLarge, `"ref" is over the limit of %s`, core.FormatSize(longestRef))
	}
	if err == nil && r.verb != "publish" && len(r.argument)/len(`\u0000`) > limits.Subscription {
		r.argument, err = nil, web.TooLarge(limits.Subscription, "subscription")
	}
	if err != nil || r.verb != "publish" {
		s.pace.claim.Release() // a reply may wait for ever
	}
	if err == nil {
		err = s.obey(ctx, r, limits)
	}
	if err != nil {
		s.refuse(r.ref, err)
	}
}

func (s *socket) obey(ctx context.Context, r request, limits *core.Limits) error {
	text, err := r.text()
	switch {
	case r.verb == "publish" && err != nil: // the events stand there as JSON
		return s.publish(ctx, r.ref, r.argument, limits)
	case r.verb == "ack":
		return s.acknowledge(ctx, r)
	case err != nil:
		return err
	case r.verb == "read":
		return s.readMailbox(ctx, r.ref, string(text))
	case r.verb == "publish":
		return s.publish(ctx, r.ref, text, limits)
	case r.verb == "subscribe":
		return s.subscribe(ctx, r.ref, text, limits)
	case r.verb == "unsubscribe":
		return s.unsubscribe(r.ref, string(text))
	}
	s.called++
	s.calls.start(ctx, s.called, text, func(xml []byte, err error) {
		if err != nil {
			s.refuse(r.ref, err)
		} else {
			s.reply(r.ref, object("answer", string(xml)))
		}
	})
	return nil
}

func (s *socket) publish(ctx context.Context, ref, events []byte, limits *core.Limits) error {
	defer s.pace.claim.Release()
	batch := web.Batch{Budget: &s.pace.claim}
	in := core.Input{Limits: *limits, Warn: batch.Warn}
	if err := batch.AddAll(parser.Events(bytes.NewReader(events), in, s.session.Broker().Formats()...), limits); err != nil {
		return err
	}
	result, err := s.session.Publish(ctx, batch.Events...)
	if err == nil {
		s.pace.claim.Release()
		s.reply(ref, batch.AppendResult(nil, result))
	}
	return batch.Locate(err)
}

func (s *socket) subscribe(ctx context.Context, ref, text []byte, limits *core.Limits) error {
	subscription, err := subscribe(ctx, s.session, text, limits)
	if err == nil {
		s.reply(ref, web.AppendReady(nil, subscription.ID()))
		s.startFeed(subscription)
	}
	return err
}

func (s *socket) unsubscribe(ref []byte, id string) error {
	f := s.feeds.find(id)
	if f == nil {
		return core.Errorf(core.CodeNotFound, "this connection has no subscription named %s", core.Quote(id))
	}
	s.feeds.stop(id, f)
	s.reply(ref, object("unsubscribed", id))
	return nil
}

func (s *socket) reply(ref, answer []byte) {
	if ref != nil {
		answer = prefixed("ref", ref, answer)
	}
	_ = s.send(answer) // the reader finds out too
}

func (s *socket) refuse(ref []byte, reason error) { s.reply(ref, parser.AppendErrorJSON(nil, reason)) }

func object(key, text string) []byte {
	return fmt.Appendf(nil, `{%q:%s}`, key, parser.AppendStringJSON(nil, text))
}

// prefixed returns a JSON object, which must not be empty, with one more member in front.
func prefixed(key string, value, object []byte) []byte {
	return fmt.Appendf(nil, `{%q:%s,%s`, key, value, object[1:])
}
