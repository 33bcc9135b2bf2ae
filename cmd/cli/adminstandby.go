package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/standby"
	"github.com/espalier-pubsub/espalier/services/discovery"
)

func (a *app) standbyCommand(at *string) *cobra.Command {
	return &cobra.Command{
		Use: "standby", Short: "Show a server's role, and how far the standby lags", Args: noArguments, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			server, err := locateServer(cmd.Context(), *at)
			if err != nil {
				return err
			}
			status, err := a.askServer(cmd.Context(), http.MethodGet, server, standby.StatusPath)
			if err != nil {
				return err
			}
			return a.printRecords([]any{status}, roleTable(status))
		},
	}
}

func roleTable(s standby.Status) [][]any {
	table := [][]any{{"role", s.Role}, {"term", s.Term}}
	describe := func(l standby.Link) string {
		return fmt.Sprintf("%s, %s, %s behind, lag %s", cmp.Or(l.Address, "not found"), l.State, counted(l.Behind, "commit"), l.DescribeLag())
	}
	for _, l := range s.Standbys {
		table = append(table, []any{"standby", describe(l)})
	}
	switch {
	case s.Master == nil && len(s.Standbys) == 0:
		table = append(table, []any{"standby", "none"})
	case s.Master == nil:
	case s.Master.Fault == "":
		table = append(table, []any{"master", describe(*s.Master)})
	default:
		table = append(table, []any{"master", describe(*s.Master)}, []any{"fault", s.Master.Fault})
	}
	return table
}

func (a *app) promoteCommand(at *string) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "promote",
		Short: "Make a standby the master",
		Long: `Promote makes the standby at --url the master; name://NAME stands for the standby of that
name. It is refused while the master is alive. What the master had stored and not yet sent
is lost, and every queue gets a gap notice that says so.`,
		Example: `  espalier admin promote --url name://BROKER
  espalier admin promote --url http://10.0.0.6:8000 --force`,
		Args: noArguments, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.promote(cmd.Context(), *at, force) },
	}
	cmd.Flags().BoolVar(&force, "force", false, "promote even if the master is alive, or the standby has no copy")
	return cmd
}

func (a *app) promote(ctx context.Context, at string, force bool) error {
	server, err := locateServer(ctx, at)
	if err != nil {
		return err
	}
	last, err := a.askServer(ctx, http.MethodPost, server, standby.PromotePath+"?force="+strconv.FormatBool(force))
	if err != nil {
		return err
	}
	const patience, pause = 2 * time.Minute, 50 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	now, err := a.askServer(ctx, http.MethodGet, server, standby.StatusPath)
	for ; now.Role != standby.Master; now, err = a.askServer(ctx, http.MethodGet, server, standby.StatusPath) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("the standby took the promotion, but does not answer as master; see its log: %w", cmp.Or(err, ctx.Err()))
		}
	}
	loss := "It cannot tell how much it lacks of what the former master stored."
	if last.Lineage == "" {
		loss = "It had no copy, and is empty."
	} else if last.Master != nil && last.Master.Lag != nil {
		loss = "It may lack what the former master stored in the last " + last.Master.DescribeLag() + "."
	}
	master := server.Scheme + "://" + server.Host
	sentence := master + " is the master now. " + loss
	return a.result("promoted", sentence, text("master", master), number("term", int(now.Term)), text("message", sentence))
}

// locateServer takes a name for its standby, or for its master if it has none.
func locateServer(ctx context.Context, at string) (*url.URL, error) {
	target, err := client.ParseTarget(serviceURL(at), func(ctx context.Context, name string) (string, error) {
		found, err := discovery.Browse(ctx)
		var urls []string
		for _, a := range found {
			if strings.EqualFold(a.Name, name) && a.Role == standby.Standby {
				urls = append(urls, a.URL)
			}
		}
		master := slices.IndexFunc(found, func(a discovery.Announcement) bool { return a.IsMasterOf(name) })
		switch {
		case len(urls) > 1:
			return "", fmt.Errorf("%s has several standbys; name one with --url: %s", core.Quote(name), strings.Join(urls, ", "))
		case len(urls) == 1:
			return urls[0], nil
		case master >= 0:
			return found[master].URL, nil
		}
		return "", cmp.Or(err, fmt.Errorf("no standby or master named %s answered", core.Quote(name)))
	})
	if err != nil {
		return nil, err
	}
	return target.Locate(ctx, "")
}

func (a *app) askServer(ctx context.Context, method string, server *url.URL, path string) (status standby.Status, err error) {
	direct, err := a.httpClient()
	if err != nil {
		return status, err
	}
	location := *server
	path, location.RawQuery, _ = strings.Cut(path, "?")
	location.Path += path
	response, err := direct.Do((&http.Request{Method: method, URL: &location, Header: http.Header{}}).WithContext(ctx))
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return status, fmt.Errorf("cannot connect to %s://%s: %w", server.Scheme, server.Host, failed.Err)
	}
	defer response.Body.Close()
	const longestAnswer = 1 << 20
	if response.StatusCode != http.StatusOK {
		if err = client.Refusal(response); core.CodeOf(err) == core.CodeNotFound {
			err = core.Errorf(core.CodeNotFound, `%s is neither a standby nor the master of one: it does not select the service "standby"`, server.Host)
		}
	} else if json.NewDecoder(io.LimitReader(response.Body, longestAnswer)).Decode(&status) != nil {
		err = fmt.Errorf("%s does not answer as an Espalier service does", server.Host)
	}
	return status, err
}
