package cli

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/safestore"
)

func (a *app) auditCommand(url *string) *cobra.Command {
	var dir string
	rotate, keep := 64<<20, 0
	cmd := &cobra.Command{
		Use:   "audit AUDITOR",
		Short: "Log every event of the service to files here",
		Long: `Audit is the remote auditor. It writes every event, those with a recipient too, to files of
JSON Lines until it is interrupted. While it is away the service keeps the events for it, until
'espalier admin remove-auditor'.`,
		Example: "  espalier admin audit AUDITOR --dir audit-log --url http://broker.example:8000",
		Args:    exactly([]string{"AUDITOR"}),
	}
	limits := addAdminFlags(cmd, retentionFlags)
	cmd.Flags().StringVar(&dir, "dir", "safestore", "write the files in `DIR`")
	cmd.Flags().Var(&parsedFlag[int]{&rotate, core.ParseSize, "SIZE", "64MiB"}, "rotate", "begin a new file at this size")
	cmd.Flags().Var(&parsedFlag[int]{&keep, core.ParseSize, "SIZE", ""}, "keep", "delete the oldest files when all together pass this size (default: keep all)")
	_ = cmd.MarkFlagDirname("dir")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options := safestore.Options{Dir: dir, Rotate: int64(rotate), Keep: int64(keep), Logger: a.logger(slog.LevelInfo)}
		if err := options.Check(); err != nil {
			return usageError{err}
		}
		return a.audit(cmd.Context(), *url, args[0], limits(), options)
	}
	return cmd
}

func (a *app) audit(ctx context.Context, url, auditor string, limits []string, options safestore.Options) (err error) {
	log, err := safestore.Open(options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	client, err := a.dial(ctx, url)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := control.New(client).Audit(ctx, auditor, limits...); err != nil {
		return err
	}
	consumer, err := client.Mailbox(control.AuditorPath(auditor)).Consume(ctx)
	if err != nil {
		return err
	}
	a.say("espalier: auditing as %s into %s", auditor, options.Dir)
	if err = a.copyToLog(ctx, consumer, log); errors.Is(err, context.Canceled) {
		err = nil // an interrupt is the only way to end it
	}
	return errors.Join(err, consumer.Close())
}

// copyToLog acknowledges only what is on the disk.
func (a *app) copyToLog(ctx context.Context, from *espalier.Consumer, log *safestore.Log) error {
	const mostAtOnce = 1024
	room, lines := make([]core.Notification, 0, mostAtOnce), []byte(nil)
	for {
		received, err := from.Receive(ctx, room)
		if err != nil {
			return err
		}
		now := a.clock.Now()
		lines = lines[:0]
		for _, n := range received {
			if n.Gap != 0 {
				a.say("espalier: the log has a gap: %s", n.Reason)
				lines = safestore.AppendGap(lines, n, now)
			}
			for _, e := range n.Events {
				lines = safestore.AppendRecord(lines, e, now)
			}
		}
		if err := log.Write(lines); err != nil {
			return err
		}
		from.Ack(received[len(received)-1].Cursor)
	}
}
