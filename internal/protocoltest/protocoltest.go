// Package protocoltest sends protocol messages for tests, and stands in for an authorizer.
package protocoltest

import (
	"context"
	"errors"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/parser"
)

// Try returns the first answer to a message, which errors call message.xml.
func Try(rig *configtest.Rig, message string) (*core.Element, error) {
	protocol, err := parser.Protocol("message.xml", []byte(message), core.Limits{})
	if err != nil {
		return nil, err
	}
	answers, err := rig.Session.Send(context.Background(), protocol)
	if err != nil {
		return nil, err
	}
	return answers.Children[0], nil
}

// Send is Try for a message that must be taken.
func Send(t configtest.T, rig *configtest.Rig, message string) *core.Element {
	t.Helper()
	answer, err := Try(rig, message)
	configtest.Must(t, err)
	return answer
}

// Denies is an authorizer that allows whatever it returns false for.
type Denies func(who string, what core.Access) bool

// Authorize implements [core.Authorizer].
func (d Denies) Authorize(who core.Principal, what core.Access) error {
	if d(who.Name, what) {
		return errors.New("it is private")
	}
	return nil
}

// Service returns the component that provides d, under the name "guard".
func (d Denies) Service() core.Service {
	return core.Service{Name: "guard", New: func(*core.Setup) (any, error) { return d, nil }}
}
