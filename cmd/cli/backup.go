package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/backup"
	"github.com/espalier-pubsub/espalier/services/files"
	"github.com/espalier-pubsub/espalier/services/store"
)

func (a *app) backupCommand() *cobra.Command {
	var at string
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save all that a running service has stored",
		Long: `Backup saves the store as it is at one moment, while the service goes on. The file is
checked and synced before it takes the place of an older one. It holds every waiting event,
and the secrets in named subscriptions, so only its owner may read it. With - for the file,
the backup goes to the standard output.`,
		Example: `  espalier backup monday.backup
  espalier backup - | gzip > monday.backup.gz`,
		Args: oneFile,
		RunE: func(cmd *cobra.Command, args []string) error { return a.backup(cmd.Context(), at, args[0]) },
	}
	urlFlag(cmd, &at)
	a.formatFlag(cmd, formatJSON, formatXML, formatText)
	return cmd
}

func oneFile(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return usagef("%s needs the name of one backup file", cmd.Name())
	}
	return nil
}

func (a *app) backup(ctx context.Context, at, path string) error {
	if _, isTerminal := terminalWidth(a.Out); path == "-" && isTerminal {
		return usagef("a backup is not for a terminal: name a file, or redirect the output")
	}
	if info, err := os.Stat(path); path != "-" && err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; name one, or - for the standard output", path)
	}
	body, err := a.fetchBackup(ctx, at)
	if err != nil {
		return err
	}
	defer body.Close()
	var size int
	save := func(to io.Writer) error {
		bar := a.newProgress(nil, "")
		defer bar.erase()
		return store.CheckBackup(io.TeeReader(body, writerFunc(func(p []byte) (int, error) {
			size += len(p)
			bar.show(func(elapsed time.Duration) string { return transferLine(size, elapsed) })
			return to.Write(p)
		})))
	}
	if path == "-" {
		return save(a.Out)
	}
	if err := files.Replace(path, save); err != nil {
		return fmt.Errorf("no backup was saved in %s: %w", path, err)
	}
	return a.result("backup", fmt.Sprintf("Saved %s in %s.", counted(size, "byte"), path), text("file", path), number("bytes", size))
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func transferLine(bytes int, elapsed time.Duration) string {
	mebibytes := float64(bytes) / (1 << 20)
	return fmt.Sprintf("%.0f MiB, %.0f MiB/s", mebibytes, mebibytes/max(elapsed.Seconds(), 0.1))
}

func (a *app) fetchBackup(ctx context.Context, at string) (io.ReadCloser, error) {
	target, err := serviceTarget(at)
	if err != nil {
		return nil, err
	}
	direct, err := a.httpClient()
	if err != nil {
		return nil, err
	}
	location, err := target.Locate(ctx, backup.Path)
	if err != nil {
		return nil, err
	}
	response, err := direct.Do((&http.Request{Method: http.MethodGet, URL: location, Header: http.Header{}, Close: true}).WithContext(ctx))
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("cannot connect to %s: %w", target, failed.Err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	if err = client.Refusal(response); core.CodeOf(err) == core.CodeNotFound {
		err = core.Errorf(core.CodeNotFound, `%s serves no backups; add <service use="backup"/> to its <services>`, target)
	}
	return nil, err
}
