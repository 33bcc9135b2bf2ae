package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/pulse"
)

const (
	firstPulseTimeout = 10 * time.Second // until a pulse has said how often they come
	missedPulses      = 3
	redialDuringAlert = 5 * time.Second
)

type monitorFlags struct {
	url         string
	timeout     time.Duration
	count       int
	exitOnAlert bool
}

func (a *app) monitorCommand() *cobra.Command {
	var flags monitorFlags
	cmd := &cobra.Command{
		Use:   "monitor",
		Short: "Show a service's pulses, and alert when they stop",
		Long: `Monitor prints each pulse of a service that has <service use="pulse"/>. When the pulses stop
it prints an alert, keeps trying to connect, and says when they are back.
In JSON each line begins with the key pulse, alert or recovered.`,
		Example: `  espalier monitor --url name://BROKER
  espalier monitor --exit-on-alert >/dev/null || echo 'the broker is down'
  espalier monitor --count 1 --exit-on-alert --timeout 3s`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			target, err := serviceTarget(flags.url)
			if err != nil {
				return err
			}
			return (&monitor{app: a, monitorFlags: flags, target: target}).watch(cmd.Context())
		},
	}
	urlFlag(cmd, &flags.url)
	cmd.Flags().Var(&parsedFlag[time.Duration]{&flags.timeout, parseTimeout, "DURATION", ""}, "timeout",
		"alert after this long without a pulse (default: three of the service's intervals, and 10s for the first pulse)")
	countFlag(cmd, &flags.count, "count", "stop after this many pulses")
	cmd.Flags().BoolVar(&flags.exitOnAlert, "exit-on-alert", false, "exit with 1 at the first alert")
	a.formatFlag(cmd, formatJSON, formatXML, formatText)
	return cmd
}

func parseTimeout(text string) (time.Duration, error) {
	if d, err := core.ParseDuration(text); err == nil && d > 0 {
		return d, nil
	}
	return 0, errors.New("give a time above zero, such as 15s")
}

// monitor judges a service by its pulses alone: a connection may be open to one that hangs, and may break and
// be made again between two pulses.
type monitor struct {
	*app
	monitorFlags
	target client.Target

	last     pulse.Pulse // zero before the first
	heardAt  time.Time   // or when the monitor began
	pulses   int
	cause    string // the first fault since the service last answered
	said     string // the latest
	alerting bool

	overdue     <-chan struct{}
	stopWaiting func()
}

func (m *monitor) watch(ctx context.Context) error {
	direct, err := m.httpClient()
	if err != nil {
		return err
	}
	m.heardAt = m.clock.Now()
	m.expectWithin(m.patience())
	defer func() { m.stopWaiting() }()
	feed := followPulses(ctx, direct, m.target, m.clock)
	defer func() { feed.close() }()
	for m.count == 0 || m.pulses < m.count {
		var err error
		select {
		case news := <-feed.news:
			err = m.take(news)
		case <-m.overdue:
			select {
			case news := <-feed.news: // it was our own output that held things up
				err = m.take(news)
			default:
				// The connection may lead to a machine that has gone, and the name to another by now.
				feed.close()
				if err = m.alert(); err == nil {
					feed = followPulses(ctx, direct, m.target, m.clock)
				}
			}
		case <-ctx.Done():
			if m.count == 0 {
				return nil // an interrupt is the usual way to end it
			}
			return ctx.Err()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *monitor) patience() time.Duration {
	switch {
	case m.timeout > 0:
		return m.timeout
	case m.pulses == 0:
		return firstPulseTimeout
	}
	return time.Duration(missedPulses * m.last.Every * float64(time.Second))
}

func (m *monitor) expectWithin(d time.Duration) {
	if m.stopWaiting != nil {
		m.stopWaiting()
	}
	m.overdue, m.stopWaiting = core.Alarm(m.clock, d)
}

func (m *monitor) take(news pulseNews) error {
	if news.fault != nil {
		return m.noteFault(news.fault)
	}
	p, before, now := news.pulse, m.last, m.clock.Now()
	m.cause, m.said = "", ""
	if p.Node == before.Node && p.Number == before.Number {
		return nil // each connection begins with the latest pulse
	}
	silence := now.Sub(m.heardAt)
	m.last, m.heardAt = p, now
	m.pulses++
	m.expectWithin(m.patience())
	if m.alerting {
		m.alerting = false
		if err := m.printRecovery(silence, before.Node != "" && before.Node != p.Node); err != nil {
			return err
		}
	}
	return m.printPulse(p, before)
}

// noteFault ends a monitor that has never had a pulse, if the fault is one that waiting will not mend.
func (m *monitor) noteFault(fault error) error {
	code := core.CodeOf(fault)
	if m.pulses == 0 && (code == core.CodeBadValue || code == core.CodeDenied || code == core.CodeNotFound) {
		return fmt.Errorf("cannot monitor %s: %w", m.target, fault)
	}
	if m.said != fault.Error() {
		m.say("espalier: %s: %s; trying again", m.target, fault)
	}
	m.cause, m.said = cmp.Or(m.cause, fault.Error()), fault.Error()
	return nil
}

func (m *monitor) alert() error {
	m.expectWithin(redialDuringAlert)
	if m.alerting {
		return nil
	}
	m.alerting = true
	reason := cmp.Or(m.cause, "the service does not answer")
	silence := m.clock.Now().Sub(m.heardAt)
	if err := m.printAlert(silence, reason); err != nil || !m.exitOnAlert {
		return err
	}
	return fmt.Errorf("no pulse from %s for %s: %s", m.target, roughly(silence), reason)
}
