package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier/services/store/pebblestore"
)

func dataFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "data", defaultData, "the data directory `DIR`")
	_ = cmd.MarkFlagDirname("data")
}

func (a *app) restoreCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a data directory from a backup",
		Long: `Restore makes the store of a data directory that has none yet. A backup that is damaged or
cut short leaves none. Whatever came after the backup is lost, so each mailbox ends with a
gap notice, and what has been acknowledged since comes again.`,
		Example: `  espalier restore --data restored monday.backup
  gunzip < monday.backup.gz | espalier restore -`,
		Args: oneFile,
		RunE: func(cmd *cobra.Command, args []string) error { return a.restore(cmd.Context(), dir, args[0]) },
	}
	dataFlag(cmd, &dir)
	a.formatFlag(cmd, formatJSON, formatXML, formatText)
	return cmd
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (a *app) restore(ctx context.Context, dir, path string) error {
	in, err := a.input(path)
	if err != nil {
		return err
	}
	source, err := in.Open()
	if err != nil {
		return err
	}
	defer source.Close()
	bar, size := a.newProgress([]input{in}, ""), 0
	var watched io.Reader = readerFunc(func(p []byte) (int, error) {
		if err := context.Cause(ctx); err != nil {
			return 0, err
		}
		n, err := source.Read(p)
		size += n
		bar.show(func(elapsed time.Duration) string { return transferLine(size, elapsed) })
		return n, err
	})
	err = pebblestore.Restore(dir, watched, pebblestore.Options{Logger: a.logger(slog.LevelWarn)})
	if bar.erase(); err != nil {
		return fmt.Errorf("cannot restore %s: %w", in.Name, err)
	}
	return a.result("restored", fmt.Sprintf("Restored %s. Serve it with: espalier serve --data %s", in.Name, dir), text("data", dir), number("bytes", size))
}

func (a *app) salvageCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "salvage",
		Short: "Keep what can be read of a damaged data directory",
		Long: `Salvage copies all that can be read of a damaged store into a new one, and keeps the old
files beside it. The service must be stopped. Each mailbox then ends with a gap notice, and
what had been acknowledged may come again.`,
		Example: `  espalier salvage --data espalier-data`,
		Args:    noArguments,
		RunE:    func(*cobra.Command, []string) error { return a.salvage(dir) },
	}
	dataFlag(cmd, &dir)
	a.formatFlag(cmd, formatJSON, formatXML, formatText)
	return cmd
}

func (a *app) salvage(dir string) error {
	done, err := pebblestore.Salvage(dir, pebblestore.Options{Logger: a.logger(slog.LevelWarn)})
	if err != nil {
		return err
	}
	damaged := strings.Join(done.Damaged, ", ")
	sentence := fmt.Sprintf("Kept %s and %s; the old files are in %s.", counted(done.Records, "record"), counted(done.Commits, "logged commit"), done.Moved)
	if damaged != "" {
		sentence += " Parts of these could not be read: " + damaged + "."
	}
	return a.result("salvaged", sentence, number("records", done.Records), number("commits", done.Commits), text("damaged", damaged), text("moved", done.Moved))
}
