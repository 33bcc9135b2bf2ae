package stream

import (
	"context"
	"encoding/json"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/inbox"
	"github.com/espalier-pubsub/espalier/services/web"
)

// pathFeed goes by its path, since a subscription of the connection may have its name.
type pathFeed struct {
	*inbox.Feed
	path string
}

func (f pathFeed) ID() string { return f.path }

func (s *socket) readMailbox(ctx context.Context, ref []byte, path string) error {
	reading, err := inbox.Read(ctx, s.session, path, core.Cursor{})
	if err == nil {
		s.reply(ref, web.AppendReady(nil, path))
		s.startFeed(pathFeed{inbox.NewFeed(reading), path})
	}
	return err
}

func (s *socket) acknowledge(ctx context.Context, r request) error {
	const longest = 16 << 10 // a long list of strings would take many times its size
	var pair []string
	if len(r.argument) > longest || json.Unmarshal(r.argument, &pair) != nil || len(pair) != 2 {
		return core.Errorf(core.CodeBadValue, `"ack" takes a mailbox's path and a cursor, as in ["subscriptions/alarms","…"]`)
	}
	_, err := inbox.Do(ctx, s.session, inbox.Request{Op: inbox.Ack, Path: pair[0], Cursors: []core.Cursor{core.ParseCursor(pair[1])}})
	if err == nil {
		s.reply(r.ref, object("acknowledged", pair[1]))
	}
	return err
}
