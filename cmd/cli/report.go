package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/auth"
)

// say writes a line to standard error. Every message goes through it, so none holds a control character.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.messages, parser.Printable(fmt.Sprintf(format, args...)))
}

// turnTaker lets a command and the goroutines that log share one stream.
type turnTaker struct {
	mu  sync.Mutex
	out io.Writer
}

func (t *turnTaker) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.out.Write(p)
}

func (a *app) logger(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(a.messages, &slog.HandlerOptions{Level: level}))
}

func (a *app) warn(at core.Position, message string) {
	if place := at.String(); place != "" {
		a.say("%s: warning: %s", place, message)
	} else {
		a.say("espalier: warning: %s", message)
	}
}

// report writes each of err's problems, with the line that it is on.
func (a *app) report(err error) {
	if errors.Is(err, context.Canceled) {
		a.say("espalier: interrupted")
		return
	}
	for _, problem := range core.Problems(err) {
		if problem.Position == (core.Position{}) {
			a.say("espalier: %s", problem.Message)
			continue
		}
		a.say("%s", problem)
		if line, ok := a.excerptAt(problem.Position); ok && problem.Code != auth.CodeBadEntry && !a.maySpillSecret(line.text) {
			a.say("%5d | %s", problem.Line, line.text)
			if problem.Column > 0 {
				a.say("%*s | %s^", max(5, len(fmt.Sprint(problem.Line))), "", strings.Repeat(" ", line.caret))
			}
		}
	}
}

// maySpillSecret reports whether a line of XML gives a parameter that some component declares secret.
func (a *app) maySpillSecret(line string) bool {
	line = strings.ToLower(strings.ReplaceAll(line, " ", ""))
	var gives func(p core.Param) bool
	gives = func(p core.Param) bool {
		spec := p.Spec()
		name := strings.ToLower(spec.Name)
		return spec.Secret && (strings.Contains(line, name+"=") || strings.Contains(line, name+">")) || slices.ContainsFunc(spec.Params, gives)
	}
	return slices.ContainsFunc(a.registry.All(), func(c core.Component) bool {
		return slices.ContainsFunc(c.Declaration().Params, gives)
	})
}
