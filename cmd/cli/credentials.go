package cli

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/pemfile"
)

// credentialFlags say who the user is and whom to trust. No flag takes a secret itself, since any user of a
// machine can see the arguments of its processes.
type credentialFlags struct{ user, passwordFile, tokenFile, ca, cert, key string }

// addTo gives the flags to every command at or below cmd that connects to a service.
func (f *credentialFlags) addTo(cmd *cobra.Command) {
	for _, below := range cmd.Commands() {
		f.addTo(below)
	}
	flags := cmd.PersistentFlags()
	if flags.Lookup("url") == nil {
		if flags = cmd.Flags(); flags.Lookup("url") == nil {
			return
		}
	}
	flags.StringVar(&f.user, "user", "", "sign in as `NAME` (default: $ESPALIER_USER)")
	flags.StringVar(&f.passwordFile, "password-file", "", "the `FILE` that holds the password (default: the value of $ESPALIER_PASSWORD)")
	flags.StringVar(&f.tokenFile, "token-file", "", "the `FILE` that holds a bearer token (default: the value of $ESPALIER_TOKEN)")
	flags.StringVar(&f.ca, "ca", "", "trust only the authorities in this PEM `FILE` (default: $ESPALIER_CA, else the system's)")
	flags.StringVar(&f.cert, "cert", "", "show the client certificate in this PEM `FILE` (default: $ESPALIER_CERT)")
	flags.StringVar(&f.key, "key", "", "the PEM `FILE` of its key (default: $ESPALIER_KEY, else the certificate's file)")
}

func (f credentialFlags) credentials() (c espalier.Credentials, err error) {
	if f.tokenFile != "" && (f.user != "" || f.passwordFile != "") {
		return c, usagef("give --token-file, or --user and --password-file, but not both")
	}
	if f.user == "" && f.passwordFile == "" { // which would override a token in the environment
		if c.Token, err = secretFrom(f.tokenFile, "ESPALIER_TOKEN"); err != nil || c.Token != "" {
			c.Token = strings.TrimSpace(c.Token)
			return c, err
		}
	}
	c.User = cmp.Or(f.user, os.Getenv("ESPALIER_USER"))
	if c.Password, err = secretFrom(f.passwordFile, "ESPALIER_PASSWORD"); c.Password != "" && c.User == "" {
		return c, usagef("a password needs --user or $ESPALIER_USER")
	}
	return c, err
}

func secretFrom(path, variable string) (string, error) {
	if path == "" {
		return os.Getenv(variable), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return readSecret(file, path)
}

// readSecret reads the one line that is not blank, without its end. Its errors have no position, by which the line would be shown.
func readSecret(from io.Reader, name string) (string, error) {
	const longest = 16 << 10
	content, err := io.ReadAll(io.LimitReader(from, longest+1))
	if err != nil {
		return "", err
	}
	text, err := parser.PlainText(name, content)
	if err != nil {
		return "", fmt.Errorf("%s: %s", name, core.Problems(err)[0].Message)
	}
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	if len(lines) != 1 || len(content) > longest || !utf8.ValidString(lines[0]) {
		return "", fmt.Errorf("%s must hold one line of UTF-8 or UTF-16, of up to 16 KiB", name)
	}
	return lines[0], nil
}

func readPair(certPath, keyPath string) (tls.Certificate, error) {
	cert, certErr := os.ReadFile(certPath)
	key, keyErr := os.ReadFile(keyPath)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return pemfile.Pair(certPath, cert, keyPath, key)
}

func (f credentialFlags) tlsConfig() (*tls.Config, error) {
	config := new(tls.Config)
	if ca := cmp.Or(f.ca, os.Getenv("ESPALIER_CA")); ca != "" {
		content, err := os.ReadFile(ca)
		if err != nil {
			return nil, err
		}
		if config.RootCAs, err = pemfile.Authorities(ca, content); err != nil {
			return nil, err
		}
	}
	cert, key := cmp.Or(f.cert, os.Getenv("ESPALIER_CERT")), cmp.Or(f.key, os.Getenv("ESPALIER_KEY"))
	switch {
	case cert != "":
		pair, err := readPair(cert, cmp.Or(key, cert))
		if err != nil {
			return nil, fmt.Errorf("cannot use the client certificate %s: %w", cert, err)
		}
		config.Certificates = []tls.Certificate{pair}
	case key != "":
		return nil, usagef("a key needs --cert or $ESPALIER_CERT")
	}
	return config, nil
}

// dialer returns one with the credentials and certificates.
func (f credentialFlags) dialer() (d espalier.Dialer, err error) {
	if d.Credentials, err = f.credentials(); err == nil {
		d.TLS, err = f.tlsConfig()
	}
	return d, err
}

// httpClient is for the commands that speak HTTP themselves. It connects as the others do: with the credentials,
// no proxy and no redirects.
func (a *app) httpClient() (*http.Client, error) {
	d, err := a.signIn.dialer()
	return &http.Client{
		Transport:     signing{d.Credentials, &http.Transport{DisableKeepAlives: true, TLSClientConfig: d.TLS}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, err
}

type signing struct {
	credentials espalier.Credentials
	next        http.RoundTripper
}

func (s signing) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	s.credentials.AddTo(r)
	return s.next.RoundTrip(r)
}
