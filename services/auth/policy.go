package auth

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/auth/internal/accessfile"
	"github.com/espalier-pubsub/espalier/services/watch"
)

// policy is what the files said at one time. But for lastRead, it never changes.
type policy struct {
	users  map[string]accessfile.Hash // nil without a passwd file
	tokens map[accessfile.Digest]accessfile.Token
	groups map[string]members
	rules  map[accessfile.Method]*place
	doubts []string // what is odd but no fault: removing a user must not depend on tidying the other files

	get, post, notify, route *place // those of rules, which are wanted for each event
	somePublic               bool   // a rule lets anyone read some topic
	lastRead                 lastRead
}

func readPolicy(files map[string]watch.File, prefix string) (*policy, error) {
	passwd, group, perms, tokens := files[passwdFile], files[groupFile], files[permsFile], files[tokensFile]
	p := &policy{groups: map[string]members{}, rules: map[accessfile.Method]*place{}}
	var passwdErr, tokensErr error
	if _, given := files[passwdFile]; given {
		p.users, passwdErr = accessfile.ReadPasswd(passwd.Path, passwd.Content)
	}
	p.tokens, tokensErr = accessfile.ReadTokens(tokens.Path, tokens.Content)
	groups, groupErr := accessfile.ReadGroups(group.Path, group.Content)
	rules, permsErr := accessfile.ReadPerms(perms.Path, perms.Content)
	if err := errors.Join(passwdErr, groupErr, permsErr, tokensErr); err != nil {
		return nil, err
	}
	p.doubtHashes(passwd.Path)
	if _, given := files[permsFile]; given && len(rules) == 0 {
		p.doubt(core.Position{File: perms.Path}, "the file has no rules, so it guards nothing")
	}
	for _, g := range groups {
		if p.groups[g.Name] == nil {
			p.groups[g.Name] = members{}
		}
		for _, user := range g.Members {
			p.groups[g.Name][user] = true
		}
		p.doubtUsers(g.At, g.Members...)
	}
	for _, token := range slices.SortedFunc(maps.Values(p.tokens), func(a, b accessfile.Token) int { return a.At.Line - b.At.Line }) {
		p.doubtUsers(token.At, token.User)
	}
	var problems []error
	for _, rule := range rules {
		problems = append(problems, p.addRule(rule, prefix))
	}
	for _, top := range p.rules {
		top.inherit(lists{})
	}
	p.get, p.post, p.notify, p.route = p.rules[accessfile.Get], p.rules[accessfile.Post], p.rules[accessfile.Notify], p.rules[accessfile.Route]
	return p, errors.Join(problems...)
}

const queues = "/queue"

func (p *policy) addRule(rule accessfile.Rule, prefix string) error {
	overlaps := func(url string) bool { return isWithin(rule.URL, url) || isWithin(url, rule.URL) }
	switch rule.Method {
	case accessfile.Notify, accessfile.Route, accessfile.Topic:
		if !overlaps(prefix) && (rule.Method != accessfile.Notify || !overlaps(queues)) {
			return rule.At.Errorf(core.CodeBadValue, "the rule would cover no topic: the URL of the topic %s is %s",
				core.Quote(rule.URL), core.Quote(path.Join(prefix, rule.URL)))
		}
	case accessfile.Protocol:
		rule.URL = strings.ToLower(rule.URL)
	}
	p.place(rule, rule.Method, rule.URL)
	toAnyone := !rule.Deny && slices.Contains(rule.Names, accessfile.Anyone)
	p.somePublic = p.somePublic || toAnyone && rule.Method == accessfile.Route
	// The Event Router's manual guards a topic's properties by a rule for its routes, and its configuration
	// by one for a topic.
	if rule.Method == accessfile.Topic && path.Base(rule.URL) == "kn_routes" {
		rule.Inherit = false
		p.place(rule, rule.Method, path.Dir(rule.URL))
	}
	if rule.Method == accessfile.Notify && rule.URL == path.Join(prefix, "kn_config") && !toAnyone {
		p.place(rule, accessfile.Administer, "/kn_config")
	}
	if !rule.OfGroups {
		p.doubtUsers(rule.At, rule.Names...)
		return nil
	}
	for _, name := range rule.Names {
		if _, known := p.groups[name]; !known && name != accessfile.Anyone {
			p.doubt(rule.At, "the group file does not have the group %s", core.Quote(name))
		}
	}
	return nil
}

func (p *policy) place(rule accessfile.Rule, method accessfile.Method, url string) {
	if p.rules[method] == nil {
		p.rules[method] = new(place)
	}
	p.rules[method].add(url, rule, p.groups)
}

// isWithin reports whether a clean URL is another, or below it.
func isWithin(url, other string) bool {
	rest, ok := strings.CutPrefix(url, other)
	return ok && (rest == "" || rest[0] == '/' || other == "/")
}

// lists reports whether the passwd file, if there is one, has a user.
func (p *policy) lists(user string) bool {
	_, listed := p.users[user]
	return listed || p.users == nil
}

func (p *policy) doubtUsers(at core.Position, names ...string) {
	for _, name := range names {
		if name != accessfile.Anyone && !p.lists(name) {
			p.doubt(at, "the passwd file does not have the user %s", core.Quote(name))
		}
	}
}

func (p *policy) doubtHashes(path string) {
	weak := 0
	for _, hash := range p.users {
		if hash == "" || hash.IsDES() {
			weak++
		}
	}
	if weak > 0 {
		p.doubt(core.Position{File: path}, "users with no password, or a DES hash, which is quick to crack: %d; 'espalier passwd' writes bcrypt", weak)
	}
}

func (p *policy) doubt(at core.Position, format string, args ...any) {
	const most = 20
	if len(p.doubts) < most {
		p.doubts = append(p.doubts, at.String()+": "+fmt.Sprintf(format, args...))
	} else if len(p.doubts) == most {
		p.doubts = append(p.doubts, "there are more such warnings")
	}
}
