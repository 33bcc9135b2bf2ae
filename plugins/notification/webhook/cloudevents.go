package webhook

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/espalier-pubsub/espalier/adapters/cloudevents"
	"github.com/espalier-pubsub/espalier/core"
)

const originHeader = "Webhook-Request-Origin"

// modes are the formats in which a webhook keeps to the CloudEvents rules for webhooks: it follows no redirect,
// waits for as long as Retry-After says, and stops at a 410.
var modes = map[string]func(core.Notification) []cloudevents.Message{
	"cloudevents": cloudevents.Structured, "cloudevents-binary": cloudevents.Binary, "cloudevents-batch": cloudevents.Batched,
}

func checkOrigin(b *core.Build) error {
	if strings.ContainsFunc(b.String("origin"), func(r rune) bool { return r <= ' ' || r > '~' }) {
		return b.Errorf("origin", "the origin must be a host name, such as events.example")
	}
	return nil
}

// askConsent does the handshake, if the webhook has an origin and the receiver has not yet agreed to it.
func (r *round) askConsent(ctx context.Context) error {
	if r.origin == "" || r.consented {
		return nil
	}
	response, err := r.exchange(ctx, http.MethodOptions, nil, nil)
	if err != nil {
		return err
	}
	allowed := response.Header.Get("WebHook-Allowed-Origin")
	if r.consented = allowed == "*" || strings.EqualFold(allowed, r.origin); !r.consented {
		return fmt.Errorf("the receiver did not allow the origin %s: to the handshake %w, with WebHook-Allowed-Origin %s", r.origin, r.refusalOf(response), core.Quote(allowed))
	}
	return nil
}
