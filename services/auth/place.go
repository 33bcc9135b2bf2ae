package auth

import (
	"path"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/auth/accessfile"
)

// place is a URL in the tree of one method's rules.
type place struct {
	below     map[string]*place
	here      lists // all the rules for this URL
	inherited lists // those that also hold below it
}

type lists struct{ allow, deny *list }

// list is those whom some rules name.
type list struct {
	anyone bool
	users  map[string]bool // with the members of the groups, as far as the group file knows them
	groups []string        // for the groups that an [Authenticator] gives
}

func (p *place) add(url string, rule accessfile.Rule, groups map[string][]string) {
	for segment := range strings.FieldsFuncSeq(url, func(r rune) bool { return r == '/' }) {
		if p.below == nil {
			p.below = map[string]*place{}
		}
		if p.below[segment] == nil {
			p.below[segment] = new(place)
		}
		p = p.below[segment]
	}
	if p.here.add(rule, groups); rule.Inherit {
		p.inherited.add(rule, groups)
	}
}

func (ls *lists) add(rule accessfile.Rule, groups map[string][]string) {
	which := &ls.allow
	if rule.Deny {
		which = &ls.deny
	}
	if *which == nil {
		*which = &list{users: map[string]bool{}}
	}
	l := *which
	for _, name := range rule.Names {
		switch {
		case name == accessfile.Anyone:
			l.anyone = true
		case rule.OfGroups:
			l.groups = append(l.groups, name)
			for _, member := range groups[name] {
				l.users[member] = true
			}
		default:
			l.users[name] = true
		}
	}
}

func (l *list) has(who *core.Principal) bool {
	return l.anyone || l.users[who.Name] || slices.ContainsFunc(who.Groups, func(g string) bool { return slices.Contains(l.groups, g) })
}

// verdict is what the rules say of one principal at one URL.
type verdict struct {
	denied     bool // a denial on the way names it, or might if it were not anonymous
	restricted bool // there is an allowance on the way
	listed     bool // the nearest one names it
}

// open reports whether something that is open unless rules cover it is open to the principal.
func (v verdict) open() bool { return !v.denied && (v.listed || !v.restricted) }

// judge applies the rules for the URL base/rest, where base is clean. A topic or name with empty segments or dots
// is one thing to the broker and another to whoever cleans paths, so it must pass as both.
func (p *place) judge(who *core.Principal, base, rest string) verdict {
	if p == nil {
		return verdict{}
	}
	v := p.walk(who, base, rest)
	if !isClean(rest) {
		w := p.walk(who, base, path.Clean("/" + rest)[1:])
		listed := v.listed && w.listed
		v = verdict{denied: !v.open() || !w.open(), restricted: listed, listed: listed}
	}
	return v
}

// isClean may say no of a path that is, such as a/.b, which only costs time.
func isClean(rest string) bool {
	previous := byte('/')
	for i := range len(rest) {
		if previous == '/' && (rest[i] == '/' || rest[i] == '.') {
			return false
		}
		previous = rest[i]
	}
	return previous != '/' || rest == ""
}

func (p *place) walk(who *core.Principal, base, rest string) (v verdict) {
	var nearest *list
	apply := func(ls lists) {
		if ls.allow != nil {
			nearest = ls.allow
		}
		// Otherwise whoever is denied would only have to leave out the password.
		v.denied = v.denied || ls.deny != nil && (who.Name == "" || ls.deny.has(who))
	}
	for _, url := range [...]string{base[1:], rest} {
		for more := url != ""; more && p != nil; {
			var segment string
			segment, url, more = strings.Cut(url, "/")
			apply(p.inherited)
			p = p.below[segment]
		}
	}
	if p != nil {
		apply(p.here)
	}
	v.restricted, v.listed = nearest != nil, nearest != nil && nearest.has(who)
	return v
}
