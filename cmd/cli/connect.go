package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier"
)

const defaultAddress = "127.0.0.1:8000"

func urlFlag(cmd *cobra.Command, url *string) {
	cmd.Flags().StringVar(url, "url", "", "the service's `URL` (default: $ESPALIER_URL, else http://"+defaultAddress+")")
}

func serviceURL(flag string) string {
	return cmp.Or(flag, os.Getenv("ESPALIER_URL"), "http://"+defaultAddress)
}

func (a *app) dial(ctx context.Context, url string) (*espalier.Client, error) {
	client, err := espalier.Dialer{Logger: a.logger(slog.LevelInfo)}.Dial(ctx, serviceURL(url))
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		err = fmt.Errorf("%w; start a service with 'espalier serve', or name another with --url", err)
	}
	return client, err
}

// exists reports whether an argument names the standard input or a file.
func exists(argument string) bool {
	info, err := os.Stat(argument)
	return argument == "-" || err == nil && !info.IsDir()
}
