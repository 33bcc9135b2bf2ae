package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/pulse"
)

// pulseNews is a pulse, or why a connection ended.
type pulseNews struct {
	pulse pulse.Pulse
	fault error
}

// pulseFeed reads a service's pulses, and connects again whenever it has to.
type pulseFeed struct {
	news  <-chan pulseNews
	close func()
}

func followPulses(ctx context.Context, direct *http.Client, target client.Target, clock core.Clock) pulseFeed {
	ctx, cancel := context.WithCancel(ctx)
	news, ended := make(chan pulseNews), make(chan struct{})
	tell := func(n pulseNews) {
		if ctx.Err() == nil {
			select {
			case news <- n:
			case <-ctx.Done():
			}
		}
	}
	go func() {
		defer close(ended)
		for ctx.Err() == nil {
			const spacing = time.Second // between the starts of attempts, so a stream that has lasted is renewed at once
			next, stop := core.Alarm(clock, spacing)
			tell(pulseNews{fault: streamPulses(ctx, direct, target, func(p pulse.Pulse) { tell(pulseNews{pulse: p}) })})
			select {
			case <-next:
			case <-ctx.Done():
				stop()
			}
		}
	}()
	return pulseFeed{news, func() { cancel(); <-ended }}
}

// streamPulses follows one connection, and returns why it ended.
func streamPulses(ctx context.Context, direct *http.Client, target client.Target, each func(pulse.Pulse)) error {
	at, err := target.Locate(ctx, pulse.Path)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, at.String(), nil)
	if err != nil {
		return errors.Unwrap(err) // without the URL, which may hold a password
	}
	response, err := direct.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return readPulses(response.Body, each)
	}
	if err = client.Refusal(response); core.CodeOf(err) == core.CodeNotFound {
		return core.Errorf(core.CodeNotFound, `it sends no pulses; add <service use="pulse"/> to its <services>`)
	}
	return err
}

func readPulses(stream io.Reader, each func(pulse.Pulse)) error {
	const longestLine, longestInterval = 1 << 20, 24 * 60 * 60
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, longestLine)
	for lines.Scan() {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue // a keep-alive shows only that the listener lives
		}
		var line struct {
			pulse.Pulse
			Error struct{ Message string }
		}
		err := json.Unmarshal(lines.Bytes(), &line)
		switch {
		case err != nil && lines.Err() != nil: // cut off in mid-line
		case line.Error.Message != "":
			return errors.New(line.Error.Message)
		case err != nil || line.Number < 1 || line.Every <= 0 || line.Every > longestInterval:
			return core.Errorf(core.CodeBadValue, "it sent %s, which is not a pulse", core.Quote(lines.Text()))
		default:
			each(line.Pulse)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return core.Errorf(core.CodeBadValue, "it sent a line of more than %s, which is not a pulse", core.FormatSize(longestLine))
	}
	return fmt.Errorf("lost the connection: %w", cmp.Or(lines.Err(), io.EOF))
}
