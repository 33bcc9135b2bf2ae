package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier/cmd/cli/internal/timeline"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/knownow/routerconf"
	"github.com/espalier-pubsub/espalier/services/preflight"
)

func (a *app) checkCommand() *cobra.Command {
	var path, contentType string
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Validate configurations, subscriptions, events and messages",
		Long: `Check tells each file's kind from its content and reports its problems. It starts nothing.
Subscriptions and messages are held to the configuration's plug-ins, and events to its
limits and input filters.`,
		Example: `  espalier check examples/replay/break-in.xml examples/replay/logins.jsonl
  espalier check --config service.xml subscriptions/*.xml`,
		Args: func(cmd *cobra.Command, args []string) error {
			if path != "" {
				return nil
			}
			return needs(1, "at least one file")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error { return a.check(cmd.Context(), path, contentType, args) },
	}
	configFlag(cmd, &path, "check against the configuration in `FILE` (default: the standard pack)")
	inputFormatFlag(cmd, &contentType)
	a.formatFlag(cmd, formatJSON, formatXML, formatText)
	return cmd
}

// finding is what a file turned out to hold.
type finding struct {
	kind   string // empty if it could not be told
	events int
}

func (a *app) check(ctx context.Context, configPath, contentType string, paths []string) error {
	if err := oneStandardInput(configPath, paths); err != nil {
		return err
	}
	name, document, err := a.configuration(ctx, configPath)
	if err != nil {
		return err
	}
	broker, err := a.checkConfiguration(name, document)
	if err != nil {
		return err
	}
	if len(paths) == 0 {
		return a.verdict(configPath, finding{kind: "configuration"}, nil)
	}
	var outcome error
	for _, path := range paths {
		found, problems := interruptibly(ctx, func() (finding, error) { return a.checkFile(ctx, broker, path, contentType) })
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if problems != nil {
			a.report(problems)
			outcome = errReported
		}
		if err := a.verdict(path, found, problems); err != nil {
			return err
		}
	}
	return outcome
}

func (a *app) checkConfiguration(name string, document []byte) (*core.Broker, error) {
	plan, err := config.Parse(name, document, a.registry)
	if err != nil {
		return nil, err
	}
	return preflight.Check(plan, func(warning error) {
		for _, problem := range core.Problems(warning) {
			a.warn(problem.Position, problem.Message)
		}
	})
}

func (a *app) verdict(path string, found finding, problems error) error {
	fields := []field{text("file", path), boolean("valid", problems == nil)}
	if found.kind != "" {
		fields = append(fields, text("kind", found.kind))
	}
	switch count := len(core.Problems(problems)); {
	case count > 0:
		return a.result("checked", path+": "+counted(count, "problem"), append(fields, number("problems", count))...)
	case found.kind == "events":
		return a.result("checked", path+": ok, "+counted(found.events, "event"), append(fields, number("events", found.events))...)
	}
	return a.result("checked", path+": ok, a "+found.kind, fields...)
}

func (a *app) checkFile(ctx context.Context, broker *core.Broker, path, contentType string) (finding, error) {
	in, err := a.input(path)
	if err != nil {
		return finding{}, err
	}
	source, err := in.Open()
	if err != nil {
		return finding{}, err
	}
	defer source.Close()
	const headSize = 64 << 10
	content := bufio.NewReaderSize(source, headSize)
	head, err := content.Peek(headSize) // a failure comes again with the next read
	if errors.Is(err, io.EOF) && isBlank(head) {
		// Such a file is as likely a subscription or configuration that was never written.
		return finding{}, core.Position{File: in.Name}.Errorf(core.CodeSyntax, "the file is empty")
	}
	legacy := routerconf.Is(head)
	if contentType != "" || !legacy && holdsEvents(head, core.Input{Name: in.Name, Limits: broker.Limits()}, broker.Formats()) {
		in.Open = func() (io.ReadCloser, error) { return io.NopCloser(content), nil }
		count, err := a.checkEvents(ctx, broker, in, contentType)
		return finding{"events", count}, err
	}
	document, err := readDocument(in.Name, content)
	if err != nil {
		return finding{}, err
	}
	if in.Name == stdinName {
		a.remember(in.Name, document)
	}
	if legacy {
		if in.Name, document, err = a.translate(in.Name, document); err != nil {
			return finding{kind: "configuration"}, err
		}
	}
	if legacy || strings.EqualFold(parser.RootTag(document), "architecture") {
		_, err := a.checkConfiguration(in.Name, document)
		return finding{kind: "configuration"}, err
	}
	return checkMessage(broker, in.Name, document)
}

func isBlank(content []byte) bool {
	text, err := parser.PlainText("", content)
	return err == nil && strings.TrimSpace(text) == ""
}

// holdsEvents tells events from the other documents by the beginning of a file, so that they can be streamed.
func holdsEvents(head []byte, in core.Input, formats []core.Format) bool {
	switch strings.ToLower(parser.RootTag(head)) {
	case "":
		return firstCharacter(head) != '<'
	case "event", "events", "publish":
		return true
	}
	_, err := parser.Events(bytes.NewReader(head), in, formats...).Next()
	return err == nil
}

func checkMessage(broker *core.Broker, name string, document []byte) (finding, error) {
	root, err := parser.Message(name, document, broker.Limits())
	if err != nil {
		return finding{}, err
	}
	if root.Is("publish") { // whose first event could not be read
		_, err := parser.Events(bytes.NewReader(document), core.Input{Name: name, Limits: broker.Limits()}).Next()
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return finding{kind: "events"}, err
	}
	if isProtocol(broker, root) {
		protocol, err := parser.Protocol(name, document, broker.Limits())
		if err == nil {
			err = broker.CheckProtocol(protocol)
		}
		return finding{kind: "message"}, err
	}
	source, err := parser.Subscription(name, document, broker.Limits())
	if err == nil {
		err = broker.CheckSubscription(source)
	}
	return finding{kind: "subscription"}, err
}

func isProtocol(broker *core.Broker, root *core.Element) bool {
	_, ownsTag := broker.Plan().Known.Lookup(root.Name, core.KindProtocol)
	return root.Is("protocol") || ownsTag
}

// checkEvents publishes to a broker that has no subscribers, so that its input filters judge each event.
func (a *app) checkEvents(ctx context.Context, broker *core.Broker, in input, contentType string) (count int, problems error) {
	const mostProblems = 20
	session := broker.Session(core.Client{})
	defer session.Close()
	refused := 0
	bar := a.newProgress([]input{in}, "")
	defer bar.erase()
	options := timeline.Options{Limits: broker.Limits(), Formats: broker.Formats(), ContentType: contentType}
	err := readAll(ctx, []input{in}, options, bar, func(item timeline.Item) error {
		if item.Event == nil {
			bar.erase()
			a.warn(item.At, item.Warning)
			return nil
		}
		count++
		// A rate says nothing of a file, which is read here all at once.
		if _, err := session.Publish(ctx, item.Event); err != nil && core.CodeOf(err) != core.CodeRateLimited {
			problems, refused = errors.Join(problems, item.At.Locate(err)), refused+1
		}
		if refused == mostProblems {
			return item.At.Errorf(core.CodeTooLarge, "stopped after %d refused events", mostProblems)
		}
		return nil
	})
	return count, errors.Join(problems, err)
}
