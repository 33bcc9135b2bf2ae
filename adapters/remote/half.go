package remote

import (
	"context"

	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// Half is the part of a protocol that runs in a client. A [core.Service] is one by returning it from New, so the
// client's configuration selects it and gives it parameters. Its functions may be called concurrently.
type Half struct {
	Tag string
	// Handle is given each of the client's requests with the tag. It may answer by itself, or ask the server
	// anything, as often as it likes. A nil answer stands for <ok/>.
	Handle func(ctx context.Context, request *core.Element, server Ask) (*core.Element, error)
	// Resume, if set, is called when the link is back after a loss, to restore what the lost session held.
	Resume func(ctx context.Context, server Ask) error
}

// Ask sends the server one tag of a protocol message, and returns its answer.
type Ask func(ctx context.Context, request *core.Element) (*core.Element, error)

func (sv *server) ask(ctx context.Context, request *core.Element) (*core.Element, error) {
	return ask(ctx, sv.client.Load(), request)
}

func ask(ctx context.Context, server *client.Conn, request *core.Element) (*core.Element, error) {
	answers, err := server.Send(ctx, string(parser.AppendElement(nil, core.NewElement("protocol").Add(request))))
	switch {
	case err != nil && isPassing(err):
		return nil, err
	case err != nil:
		return nil, core.Errorf(core.CodeOf(err), "%s", messagesOf(err))
	case len(answers.Children) != 1:
		return nil, core.Errorf(core.CodeInternal, "the server gave %d answers to one <%s>", len(answers.Children), request.Name)
	}
	return answers.Children[0], nil
}

// resumeHalves fails only if another attempt may succeed.
func (sv *server) resumeHalves(ctx context.Context) error {
	for _, half := range core.FindAll[Half](sv.broker) {
		if half.Resume == nil {
			continue
		}
		if err := half.Resume(ctx, sv.ask); core.CodeOf(err) == core.CodeUnavailable {
			return err
		} else if err != nil {
			sv.log.Warn("a protocol could not be resumed", "tag", half.Tag, "error", err)
		}
	}
	return nil
}
