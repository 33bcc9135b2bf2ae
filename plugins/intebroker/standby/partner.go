package standby

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/discovery"
)

// partner finds the other server, and asks it things.
type partner struct {
	url         string               // empty if it is found by name
	discovery   *discovery.Announcer // may be nil if it is not
	credentials client.Credentials
	needsTLS    bool
	timeout     time.Duration
	transport   *http.Transport // follows no redirect and uses no proxy
}

func newPartner(s *core.Setup) (*partner, error) {
	p := &partner{
		url: strings.TrimSuffix(s.String("partner"), "/"), timeout: s.Duration("timeout"), needsTLS: s.Has("ca") || s.Has("cert"),
		credentials: client.Credentials{User: s.String("user"), Password: s.String("password"), Token: s.String("token")},
	}
	p.discovery, _ = core.Find[*discovery.Announcer](s)
	u, err := url.Parse(p.url)
	switch {
	case p.url == "" && p.discovery == nil:
		return nil, s.Errorf("", `the other server cannot be found: give its URL as partner, or select the service "discovery"`)
	case s.Has("token") && s.Has("user") || s.Has("password") != s.Has("user"):
		return nil, s.Errorf("", "give user and password together, or else token")
	case p.url == "":
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(p.url, "@?#"):
		return nil, s.Errorf("partner", "partner must be like http://10.0.0.6:8000 or https://broker-2.example, with no credentials in it")
	case p.needsTLS && u.Scheme != "https":
		return nil, s.Errorf("partner", "ca and cert are for TLS, and the scheme http is in the clear")
	}
	secure, err := link.ReadTLS(s, "")
	p.transport = &http.Transport{TLSClientConfig: secure, ReadBufferSize: readAhead, DisableCompression: true, IdleConnTimeout: p.timeout}
	s.OnStop(func(context.Context) error { p.transport.CloseIdleConnections(); return nil })
	return p, err
}

// beat is how often the two show each other that they are alive.
func (p *partner) beat() time.Duration { return min(p.timeout/10, time.Second) }

func (p *partner) String() string {
	if p.url != "" {
		return p.url
	}
	name, _ := p.discovery.Identity()
	return "name://" + name
}

// other is a server that has answered.
type other struct {
	Status
	url string
}

// survey returns the other servers that are up, or only the masters. Its error is that of one that is up and
// does not say what it is.
func (p *partner) survey(ctx context.Context, onlyMasters bool) (others []other, err error) {
	urls, err := p.locate(ctx, onlyMasters)
	var asking sync.WaitGroup
	answers, problems := make([]other, len(urls)), make([]error, len(urls))
	for i, at := range urls {
		asking.Go(func() {
			answers[i].url = at
			problems[i] = p.ask(ctx, http.MethodGet, at, StatusPath, &answers[i].Status)
		})
	}
	asking.Wait()
	for i, answer := range answers {
		if problems[i] == nil && (answer.Role == Master || !onlyMasters) {
			others = append(others, answer)
		} else if problems[i] != nil && !isAbsence(problems[i]) {
			err = errors.Join(err, problems[i])
		}
	}
	return others, errors.Join(err, context.Cause(ctx))
}

func (p *partner) locate(ctx context.Context, onlyMasters bool) (urls []string, err error) {
	if p.url != "" {
		return []string{p.url}, nil
	}
	name, _ := p.discovery.Identity()
	found, err := p.discovery.Browse(ctx)
	for _, a := range found {
		if strings.EqualFold(a.Name, name) && (a.Role == Master || a.Role == Standby && !onlyMasters) {
			urls = append(urls, a.URL)
		}
	}
	return urls, err
}

// isAbsence tells a server that is down, silent or stopping from one that refuses, or that we refuse.
func isAbsence(err error) bool {
	return core.CodeOf(err) == core.CodeUnavailable || core.CodeOf(err) == core.CodeClosed
}

// ask reads an answer in JSON.
func (p *partner) ask(ctx context.Context, method, at, path string, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	body, err := p.open(ctx, method, at, path)
	if err != nil {
		return err
	}
	defer body.Close()
	const longestAnswer = 1 << 20
	text, err := io.ReadAll(io.LimitReader(body, longestAnswer))
	if err != nil {
		return unreachable(at, err)
	}
	if json.Unmarshal(text, answer) != nil {
		return core.Errorf(core.CodeBadValue, "%s does not answer as an Espalier service does", at)
	}
	return nil
}

func (p *partner) open(ctx context.Context, method, at, path string) (io.ReadCloser, error) {
	if p.needsTLS && !strings.HasPrefix(strings.ToLower(at), "https:") {
		return nil, core.Errorf(core.CodeDenied, "%s is in the clear, and ca or cert asks for TLS", at)
	}
	request, err := http.NewRequestWithContext(ctx, method, at+path, nil)
	if err != nil {
		return nil, err
	}
	p.credentials.AddTo(request)
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return nil, unreachable(at, err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	err = client.Refusal(response)
	code, advice := core.CodeOf(err), ""
	switch {
	case code == core.CodeDenied || code == core.CodeUnauthenticated:
		advice = `; the service "standby" needs an administrator's credentials, or an address in that server's <allow admin>`
	case response.StatusCode == http.StatusNotFound:
		code, advice = core.CodeNotFound, `; it must select the service "standby" too`
	case response.StatusCode == http.StatusBadRequest: // as from a TLS port that was spoken to in the clear
		code = core.CodeBadValue
	}
	return nil, core.Errorf(code, "%s refuses: %s%s", at, err.Error(), advice)
}

func unreachable(at string, err error) error {
	code := core.CodeUnavailable
	alert, isNetwork := errors.AsType[*net.OpError](err)
	if errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError)) || isNetwork && alert.Op == "remote error" {
		code = core.CodeDenied
	}
	return core.Errorf(code, "cannot connect to %s: %s", at, err.Error())
}
