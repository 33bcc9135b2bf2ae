package config

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// vault keeps the secrets of one configuration under their masks. A mask follows from the secret and its
// parameter under a key that lasts as long as the broker, so it survives edits that move its tag, and works
// in no other parameter.
type vault struct {
	key     []byte
	params  map[string][]core.Params // by a component's name in lower case
	secrets map[string]string
}

var (
	maskPattern     = regexp.MustCompile(`^\[secret [0-9a-f]{16}\]$`)
	urlWithPassword = regexp.MustCompile(`://[^/@\s]*:[^/\s]+@`)
)

func newVault(known core.Registry) vault {
	v := vault{key: []byte(rand.Text()), params: map[string][]core.Params{}}
	for _, c := range known.All() {
		d := c.Declaration()
		name := strings.ToLower(d.Name)
		v.params[name] = append(v.params[name], d.Params)
	}
	return v
}

func (v vault) maskOf(param, secret string) string {
	mac := hmac.New(sha256.New, v.key)
	mac.Write([]byte(param + "\x00" + secret))
	return fmt.Sprintf("[secret %x]", mac.Sum(nil)[:8])
}

// mask returns a copy of root without its secrets, and the vault that has them.
func (v vault) mask(root *core.Element) (*core.Element, vault) {
	root, v.secrets = clone(root), map[string]string{}
	for _, s := range v.find(root) {
		mask := v.maskOf(s.param, *s.text)
		v.secrets[mask], *s.text = *s.text, mask
	}
	return root, v
}

// unmask refuses a mask that it does not know, which would otherwise serve as the password.
func (v vault) unmask(root *core.Element) error {
	var problems []error
	for _, s := range v.find(root) {
		if secret, ok := v.secrets[*s.text]; ok && v.maskOf(s.param, secret) == *s.text {
			*s.text = secret
		} else if maskPattern.MatchString(*s.text) {
			problems = append(problems, s.position.Errorf(core.CodeBadValue,
				"%s is a mask, but not of a secret that this parameter has in the running service: write the value out", core.Quote(s.param)))
		}
	}
	return errors.Join(problems...)
}

// secret is a place in a document where a secret parameter is given.
type secret struct {
	param    string // such as "mail.password"
	text     *string
	position core.Position
}

// find goes by the name of a tag as well as by its use, so that it also sees into standing subscriptions
// and definitions. A URL with a password is a secret wherever it stands.
func (v vault) find(root *core.Element) (found []secret) {
	seen := map[*string]bool{}
	add := func(s secret) {
		if *s.text != "" && !seen[s.text] {
			found, seen[s.text] = append(found, s), true
		}
	}
	walk(root, func(e *core.Element) {
		for _, name := range [...]string{strings.ToLower(usedName(e)), strings.ToLower(e.Name)} {
			for _, params := range v.params[name] {
				findSecrets(e, name, params, false, add)
			}
		}
	})
	walk(root, func(e *core.Element) { findURLs(e, add) })
	return found
}

func findURLs(e *core.Element, add func(secret)) {
	owner := strings.ToLower(cmp.Or(usedName(e), e.Name))
	consider := func(param string, text *string, at core.Position) {
		if urlWithPassword.MatchString(*text) || maskPattern.MatchString(*text) {
			add(secret{param, text, at})
		}
	}
	consider(owner, &e.Text, e.Position)
	for i := range e.Attrs {
		attr := &e.Attrs[i]
		consider(owner+"."+strings.ToLower(attr.Name), &attr.Value, attr.Position)
	}
}

func findSecrets(e *core.Element, owner string, params core.Params, allSecret bool, add func(secret)) {
	for _, p := range params {
		spec := p.Spec()
		param, isSecret, isPart := owner+"."+spec.Name, spec.Secret || allSecret, spec.Type == core.ParamPart
		for _, child := range e.Children {
			if child.Is(spec.Name) && isPart {
				findSecrets(child, param, spec.Params, isSecret, add)
			} else if child.Is(spec.Name) && isSecret {
				add(secret{param, &child.Text, child.Position})
			}
		}
		if isPart || !isSecret {
			continue
		}
		for i := range e.Attrs {
			if attr := &e.Attrs[i]; strings.EqualFold(attr.Name, spec.Name) {
				add(secret{param, &attr.Value, attr.Position})
			}
		}
		if spec.FromText {
			add(secret{param, &e.Text, e.Position})
		}
	}
}
