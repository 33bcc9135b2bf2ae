// Package cli is the whole espalier command line, as a library. A program that adds components of its own is
//
//	func main() { cli.Main(MyOperator, MyFilter) }
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier/core"
)

// Streams are the standard input, output and error of a run.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// Main runs the command line of the process and exits. The extra components join the built-in ones, and are
// selected whenever no configuration is given. A first interrupt or SIGTERM stops the command in good order,
// and a second ends the process at once.
func Main(extra ...core.Component) {
	raiseHeapFloor()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(Run(ctx, os.Args[1:], Streams{os.Stdin, os.Stdout, os.Stderr}, extra...))
}

// Run is [Main] with its surroundings given: the end of ctx stands for an interrupt, and args lacks the
// program's name. It returns the exit code: 0, 1 for bad input or a failure, or 2 for wrong usage.
func Run(ctx context.Context, args []string, streams Streams, extra ...core.Component) int {
	return (&app{Streams: streams, extra: extra, clock: core.SystemClock()}).run(ctx, args)
}

// app is what the commands of one run share.
type app struct {
	Streams
	messages    *turnTaker // writes to Err
	extra       []core.Component
	clock       core.Clock // paces pub and demo
	brokerClock core.Clock // the system's, if nil
	registry    core.Registry
	format      format
	signIn      credentialFlags
	texts       map[string][]byte // the documents that have been read, for showing the line of a problem
	started     bool              // the command line was understood
}

func (a *app) run(ctx context.Context, args []string) int {
	if a.In == nil {
		a.In = strings.NewReader("")
	}
	a.messages = &turnTaker{out: a.Err}
	var err error
	if a.registry, err = catalogue(a.extra); err != nil {
		a.report(err)
		return 1
	}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil for the arguments of the process
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case !a.started || errors.As(err, new(usageError)):
		for line := range strings.Lines(strings.ReplaceAll(strings.TrimSpace("espalier: "+err.Error()), "\t", "  ")) {
			a.say("%s", strings.TrimSuffix(line, "\n"))
		}
		a.say("Run '%s --help' for usage and examples.", cmd.CommandPath())
		return 2
	case !errors.Is(err, errReported):
		a.report(err)
	}
	return 1
}

// usageError is a fault in the command line, not in what it names.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// errReported fails a command that has said why already.
var errReported = errors.New("reported")

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "espalier",
		Short: "Espalier is an extensible publish/subscribe service",
		Example: `  espalier demo
  espalier serve
  espalier sub 'price>100'
  espalier pub symbol=ACME price=101.5
  espalier match examples/replay/break-in.xml examples/replay/logins.jsonl`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(*cobra.Command, []string) error {
			return usagef("a command is needed, such as demo, serve, pub, sub or match")
		},
		PersistentPreRun: func(cmd *cobra.Command, _ []string) { a.started = cmd.HasParent() },
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	addGroup(root, "With a service:", a.demoCommand(), a.serveCommand(), a.pubCommand(), a.subCommand(), a.adminCommand(), a.monitorCommand(), a.backupCommand(), a.benchCommand())
	addGroup(root, "With files alone:", a.matchCommand(), a.explainCommand(), a.checkCommand(), a.restoreCommand(), a.salvageCommand(), a.passwdCommand())
	addGroup(root, "Reference:", a.pluginsCommand(), a.schemaCommand(), a.versionCommand(), completionCommand())
	a.signIn.addTo(root)
	root.SetHelpCommand(helpCommand())
	root.SetHelpCommandGroupID("Reference:")
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// needs checks the number of arguments, and says in words what is missing.
func needs(least int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least {
			return usagef("%s needs %s", cmd.Name(), what)
		}
		return nil
	}
}

func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if cmd.Flags().Lookup("config") != nil {
		return usagef("%s takes no arguments; if %s is a configuration, put --config before it", cmd.Name(), core.Quote(args[0]))
	}
	return usagef("%s takes no arguments, and was given %s", cmd.Name(), core.Quote(args[0]))
}
