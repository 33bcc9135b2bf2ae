package auth

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/auth/internal/accessfile"
)

// place is a URL in the tree of one method's rules.
type place struct {
	below     map[string]*place
	here      lists // all the rules for this URL
	inherited lists // those that also hold below it
}

type lists struct {
	allow *list   // the nearest
	deny  []*list // all on the way
}

// list is those whom some rules name.
type list struct {
	anyone bool
	users  map[string]bool // with the members of the small groups, as far as the group file knows them
	crowds []members       // the large ones, which all lists share
	groups []string        // for the groups that an [Authenticator] gives
}

// members is the users of one group.
type members = map[string]bool

// mostCopied is the largest group whose members are copied into each list that names it.
const mostCopied = 32

func (p *place) add(url string, rule accessfile.Rule, groups map[string]members) {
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

func (ls *lists) add(rule accessfile.Rule, groups map[string]members) {
	l := &list{users: map[string]bool{}}
	switch {
	case !rule.Deny:
		l = cmp.Or(ls.allow, l)
		ls.allow = l
	case ls.deny == nil:
		ls.deny = []*list{l}
	default:
		l = ls.deny[0]
	}
	for _, name := range rule.Names {
		switch {
		case name == accessfile.Anyone:
			l.anyone = true
		case rule.OfGroups:
			if l.groups = append(l.groups, name); len(groups[name]) > mostCopied {
				l.crowds = append(l.crowds, groups[name])
			} else {
				maps.Copy(l.users, groups[name])
			}
		default:
			l.users[name] = true
		}
	}
}

func (l *list) has(who *core.Principal) bool {
	return l.anyone || l.users[who.Name] || slices.ContainsFunc(l.crowds, func(crowd members) bool { return crowd[who.Name] }) ||
		slices.ContainsFunc(who.Groups, func(g string) bool { return slices.Contains(l.groups, g) })
}

// inherit completes the lists of a place and those below it with what holds from above.
func (p *place) inherit(above lists) {
	for _, own := range []*lists{&p.here, &p.inherited} {
		own.allow, own.deny = cmp.Or(own.allow, above.allow), append(own.deny, above.deny...)
	}
	for _, below := range p.below {
		below.inherit(p.inherited)
	}
}

// demand is the lists that hold at one URL. A topic or name with empty segments or dots is one thing to the broker
// and another to whoever cleans paths, so it must pass as both.
type demand struct{ written, cleaned *lists }

// at returns the demand at base/rest, where base is clean.
func (p *place) at(base, rest string) (d demand) {
	if p == nil {
		return d
	}
	if d.written = p.walk(base, rest); !isClean(rest) {
		d.cleaned = p.walk(base, path.Clean("/" + rest)[1:])
	}
	return d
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

func (p *place) walk(base, rest string) *lists {
	for _, url := range [...]string{base[1:], rest} {
		for more := url != ""; more; {
			var segment string
			segment, url, more = strings.Cut(url, "/")
			next := p.below[segment]
			if next == nil {
				return &p.inherited
			}
			p = next
		}
	}
	return &p.here
}

// verdict is what the rules say of one principal at one URL.
type verdict struct {
	denied     bool // a denial on the way names it, or might if it were not anonymous
	restricted bool // there is an allowance on the way
	listed     bool // the nearest one names it
}

// open reports whether something that is open unless rules cover it is open to the principal.
func (v verdict) open() bool { return !v.denied && (v.listed || !v.restricted) }

func (d demand) on(who *core.Principal) verdict {
	v := d.written.on(who)
	if d.cleaned == nil {
		return v
	}
	w := d.cleaned.on(who)
	listed := v.listed && w.listed
	return verdict{denied: !v.open() || !w.open(), restricted: listed, listed: listed}
}

func (ls *lists) on(who *core.Principal) (v verdict) {
	if ls == nil {
		return v
	}
	for _, deny := range ls.deny {
		// Or whoever is denied would only have to leave out the password.
		v.denied = v.denied || who.Name == "" || deny.has(who)
	}
	v.restricted, v.listed = ls.allow != nil, ls.allow != nil && ls.allow.has(who)
	return v
}
