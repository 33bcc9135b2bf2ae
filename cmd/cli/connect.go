package cli

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/services/discovery"
)

const defaultAddress = "127.0.0.1:8000"

func urlFlag(cmd *cobra.Command, url *string) {
	cmd.Flags().StringVar(url, "url", "", "the service's `URL`, or name://NAME to find it on the local network (default: $ESPALIER_URL, else http://"+defaultAddress+")")
}

func serviceURL(flag string) string {
	return cmp.Or(flag, os.Getenv("ESPALIER_URL"), "http://"+defaultAddress)
}

// serviceTarget is for the commands that speak HTTP themselves.
func serviceTarget(flag string) (client.Target, error) {
	return client.ParseTarget(serviceURL(flag), discovery.Resolve)
}

func (a *app) dial(ctx context.Context, url string) (*espalier.Client, error) {
	dialer, err := a.signIn.dialer()
	if err != nil {
		return nil, err
	}
	dialer.Logger, dialer.Clock, dialer.Resolve = a.logger(slog.LevelInfo), a.clock, discovery.Resolve
	client, err := dialer.Dial(ctx, serviceURL(url))
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		err = fmt.Errorf("%w; start a service with 'espalier serve', or name another with --url", err)
	} else if errors.As(err, new(x509.UnknownAuthorityError)) {
		err = fmt.Errorf("%w; name the authority to trust with --ca", err)
	}
	return client, err
}

// exists reports whether an argument names the standard input or a file.
func exists(argument string) bool {
	info, err := os.Stat(argument)
	return argument == "-" || err == nil && !info.IsDir()
}
