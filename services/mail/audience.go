package mail

import (
	"errors"
	"fmt"
	netmail "net/mail"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// mostRecipients is how many every SMTP server must take for one message.
const mostRecipients = 100

// audience is whom mail may go to. Without it, anyone who may subscribe could use the server as a relay.
type audience struct {
	usual   []string
	allowed []string // addresses and @domains, in lower case
}

func (a *audience) read(s *core.Setup) error {
	usual, err := parseAddresses(s.String("to"))
	if err != nil {
		return s.Errorf("to", "%w", err)
	}
	for _, address := range usual {
		a.usual, a.allowed = append(a.usual, address.String()), append(a.allowed, strings.ToLower(address.Address))
	}
	for entry := range strings.FieldsSeq(strings.ReplaceAll(s.String("allow"), ",", " ")) {
		if parsed, err := netmail.ParseAddress("x" + entry); err != nil || parsed.Address != "x"+entry || strings.HasPrefix(entry, "*@") {
			return s.Errorf("allow", "%s is neither an address nor a domain written as @example.org", core.Quote(entry))
		}
		a.allowed = append(a.allowed, strings.ToLower(entry))
	}
	if len(a.allowed) == 0 {
		return s.Errorf("", `the mail service may write to nobody: give it "to" or "allow"`)
	}
	return nil
}

func (a *audience) allows(address string) bool {
	address = strings.ToLower(address)
	at := strings.LastIndexByte(address, '@')
	// Some servers pass user%elsewhere@domain and the like on to another domain.
	routed := strings.ContainsAny(address[:at], "%!@")
	return slices.Contains(a.allowed, address) || !routed && slices.Contains(a.allowed, address[at:])
}

// Recipients checks a list of addresses that a subscriber gave, separated by commas, and returns them for a
// [Message]. An empty list stands for the service's own recipients.
func (m *Sender) Recipients(list string) ([]string, error) {
	asked, err := parseAddresses(list)
	switch {
	case err != nil:
		return nil, err
	case len(asked) == 0 && len(m.audience.usual) == 0:
		return nil, errors.New(`no recipient is named with "to", here or in the mail service's configuration`)
	case len(asked) == 0:
		return slices.Clone(m.audience.usual), nil
	}
	to := make([]string, len(asked))
	for i, address := range asked {
		if !m.audience.allows(address.Address) {
			return nil, fmt.Errorf(`the mail service may not write to %s: add it to the service's "allow"`, core.Quote(address.Address))
		}
		to[i] = address.String()
	}
	return to, nil
}

func parseAddresses(list string) ([]*netmail.Address, error) {
	if strings.TrimSpace(list) == "" {
		return nil, nil
	}
	addresses, err := netmail.ParseAddressList(list)
	if err != nil {
		return nil, fmt.Errorf("%s is not an address, or several separated by commas", core.Quote(list))
	}
	if len(addresses) > mostRecipients {
		return nil, fmt.Errorf("a message goes to at most %d addresses, not %d", mostRecipients, len(addresses))
	}
	return addresses, nil
}
