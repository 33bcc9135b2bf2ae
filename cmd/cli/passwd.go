package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/auth"
)

type passwdFlags struct {
	file                string
	token, lock, delete bool
	expires             time.Duration
}

func (a *app) passwdCommand() *cobra.Command {
	var flags passwdFlags
	cmd := &cobra.Command{
		Use:   "passwd USER",
		Short: "Set a user's password, or make a bearer token",
		Long: `Passwd asks for a password, or reads it from standard input, and prints the user's entry for a
passwd file, with a bcrypt hash. With --file it changes that file instead, and a service that
uses the file follows within seconds.
With --token it makes a bearer token, adds its hash to the tokens file, and prints the token once.`,
		Example: `  espalier passwd --file passwd ada
  espalier passwd --file passwd --lock feed
  espalier passwd --file tokens --token --expires 90d feed
  espalier passwd --file tokens --token --delete feed`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 { // and the others are not repeated: one may be a password
				return usagef("passwd takes one user; the password is asked for, or read from standard input")
			}
			return needs(1, "a user")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error { return a.passwd(cmd.Context(), args[0], flags) },
	}
	cmd.Flags().StringVar(&flags.file, "file", "", "change the passwd or tokens `FILE`, or make it")
	cmd.Flags().BoolVar(&flags.token, "token", false, "make a token instead of setting a password")
	cmd.Flags().BoolVar(&flags.lock, "lock", false, "let no password in, for a user of tokens or a certificate")
	cmd.Flags().BoolVar(&flags.delete, "delete", false, "remove the user or, with --token, all of the user's tokens")
	cmd.Flags().Var(&parsedFlag[time.Duration]{&flags.expires, parseTimeout, "DURATION", ""}, "expires", "how long the token is valid (default: for ever)")
	return cmd
}

func (a *app) passwd(ctx context.Context, user string, flags passwdFlags) error {
	switch err := auth.CheckName(user); {
	case err != nil:
		return usagef("%w", err)
	case flags.file == "" && (flags.token || flags.delete):
		return usagef("--token and --delete need --file")
	case flags.expires != 0 && (!flags.token || flags.delete):
		return usagef("--expires is for a new --token")
	case flags.lock && (flags.token || flags.delete):
		return usagef("--lock goes with neither --token nor --delete")
	case flags.delete && flags.token:
		return auth.RemoveTokens(flags.file, user)
	case flags.delete:
		return auth.RemoveUser(flags.file, user)
	case flags.token:
		return a.issueToken(user, flags)
	}
	hash, err := auth.Locked, error(nil)
	if !flags.lock {
		hash, err = a.newHash(ctx, user)
	}
	switch {
	case err != nil:
	case flags.file != "":
		err = auth.SetPassword(flags.file, user, hash)
	default:
		_, err = fmt.Fprintf(a.Out, "%s:%s\n", user, hash)
	}
	return err
}

func (a *app) issueToken(user string, flags passwdFlags) error {
	var expires time.Time
	if flags.expires != 0 {
		expires = a.clock.Now().Add(flags.expires)
	}
	token, err := auth.IssueToken(flags.file, user, expires)
	if err == nil {
		_, err = fmt.Fprintln(a.Out, token)
	}
	return err
}

func (a *app) newHash(ctx context.Context, user string) (string, error) {
	read := func() (string, error) { return readSecret(a.In, "the standard input") }
	if file, ok := a.In.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		terminal := int(file.Fd())
		if state, err := term.GetState(terminal); err == nil {
			defer term.Restore(terminal, state) //nolint:errcheck // an interrupt would leave the echo off
		}
		read = func() (string, error) { return a.askTwice(terminal, user) }
	}
	var password string
	done := make(chan error, 1)
	go func() {
		var err error
		password, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return auth.Locked, errors.New("interrupted; nothing has changed")
	case err := <-done:
		if err != nil {
			return auth.Locked, err
		}
		return auth.HashPassword(password)
	}
}

func (a *app) askTwice(terminal int, user string) (string, error) {
	var answers []string
	for _, prompt := range []string{"New password for " + core.Quote(user) + ": ", "The same again: "} {
		fmt.Fprint(a.Err, prompt)
		answer, err := term.ReadPassword(terminal)
		if fmt.Fprintln(a.Err); err != nil {
			return "", err
		}
		answers = append(answers, string(answer))
	}
	if answers[0] != answers[1] {
		return "", errors.New("the two differ; nothing has changed")
	}
	return answers[0], nil
}
