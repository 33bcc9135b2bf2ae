package routerconf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
)

// setting is the value that the file gives a parameter.
type setting struct {
	word
	name string
	at   core.Position
}

// reading gathers a translation.
type reading struct {
	*Translation
	name     string // of the file, if it is one
	section  string // its last segment, in lower case
	service  *core.Element
	given    map[string]setting // those that mean something only together with others
	problems []error
}

// home stands for the installation's folder if the file computes that. No value can hold it.
const home = "\x00"

// together lists the parameters that go into given.
var together = []string{
	"httpport", "httpsport", "address", "maxpost", "nsopenssl", "certfile", "keyfile", "static_files",
	"authentication_module", "authorization_module", "passwordfilepath", "groupfilepath", "permsfilepath",
}

func (r *reading) ignore(at core.Position, name, reason string) {
	place := at.String()
	if at.File == "" {
		place = fmt.Sprint("line ", at.Line)
	}
	r.Ignored = append(r.Ignored, fmt.Sprintf("%s: ignored %s: %s", place, core.Quote(name), reason))
}

func (r *reading) refuse(s setting, err error) {
	r.problems = append(r.problems, s.at.Errorf(core.CodeBadValue, "cannot use %s: %w", s.name, err))
}

func (r *reading) obey(s *script, st statement) {
	command, arguments := st.words[0].text, st.words[1:]
	switch wanted := map[string]int{"set": 2, "ns_param": 2, "ns_section": 1}[command]; {
	case wanted == 0 && slices.ContainsFunc(st.words, guardsAccess):
		r.problems = append(r.problems, st.at.Errorf(core.CodeBadStructure, "access control is set inside %s, which is not run; move it to the top level", core.Quote(command)))
	case wanted == 0:
		r.ignore(st.at, command, "the file is read, and not run")
	case len(arguments) != wanted:
		r.problems = append(r.problems, st.at.Errorf(core.CodeSyntax, "%s takes %d words after it, not %d; put quotation marks round a value that has spaces", command, wanted, len(arguments)))
	case command == "ns_section":
		r.section = strings.ToLower(strings.Trim(path.Base(arguments[0].text), `"`))
	case command == "ns_param":
		r.set(setting{arguments[1], arguments[0].text, st.at})
	default:
		name, value := arguments[0].text, arguments[1]
		if name != "homedir" || value.unknown == "" {
			s.variables[name] = value
		}
		if slices.Contains([]string{"httpport", "httpsport", "address", "hostname"}, name) {
			r.set(setting{value, name, st.at})
		}
	}
}

func guardsAccess(w word) bool {
	return strings.Contains(w.text, "authorization_module") || strings.Contains(w.text, "authentication_module")
}

func (r *reading) set(s setting) {
	key := strings.ToLower(s.name)
	switch {
	case key == "port" && r.section == "nssock":
		key = "httpport"
	case key == "port" && r.section == "nsopenssl":
		key = "httpsport"
	case key == "maxport": // the manual's spelling
		key = "maxpost"
	case key == "url" && r.section != "nskn" && r.section != "":
		key = ""
	}
	c, known := counterparts[key]
	switch {
	case slices.Contains(together, key):
		r.given[key] = s
	case !known:
		r.ignore(s.at, s.name, cmp.Or(reasons[key], "nothing here answers to it"))
	default:
		if key == "persistence_module" { // whatever the path, it turns persistence on
			s.word = word{}
		}
		if value := r.convert(s, c.convert); value != "" {
			r.service.Children = slices.DeleteFunc(r.service.Children, func(e *core.Element) bool {
				return e.Is(c.parameter) && (!c.repeated || e.Text == value)
			})
			addParameter(r.service, c.parameter, value)
		}
	}
}

// convert returns "" for a setting that is absent, cannot be known or is refused.
func (r *reading) convert(s setting, convert func(string) (string, error)) (value string) {
	var err error
	switch {
	case s.name == "":
	case s.unknown != "":
		r.ignore(s.at, s.name, "its value depends on "+core.Quote(s.unknown)+", and the file is not run")
	case !utf8.ValidString(s.text) || strings.ContainsFunc(s.text, func(c rune) bool { return unicode.IsControl(c) && c != '\t' }):
		err = errors.New("its value has a control character, or is not UTF-8")
	default:
		value, err = convert(strings.TrimSpace(s.text))
	}
	if err != nil {
		r.refuse(s, err)
		return ""
	}
	return value
}

// take converts a setting of given, and marks it as used.
func (r *reading) take(key string, convert func(string) (string, error)) string {
	s := r.given[key]
	delete(r.given, key)
	return r.convert(s, convert)
}

// file returns a path from the folder of the knrouter.conf, which is the installation's conf. To ignore one
// would leave the router open, so it must be known.
func (r *reading) file(key string, neededBy setting) string {
	s, given := r.given[key]
	delete(r.given, key)
	switch {
	case !given:
		r.refuse(neededBy, fmt.Errorf("the file does not set %s", key))
	case s.unknown != "":
		r.refuse(s, fmt.Errorf("its value depends on %s, and the file is not run; write the path out", core.Quote(s.unknown)))
	default:
		return r.path(s)
	}
	return ""
}

func (r *reading) path(s setting) string {
	s.text = strings.ReplaceAll(s.text, `\`, "/") // which Windows takes too, so that a file from there works anywhere
	s.text = strings.NewReplacer(home+"/conf/", "", home, "..").Replace(s.text)
	return r.convert(s, asWritten)
}

// staticFiles leaves out a folder that is not there: a file that is moved here may name that of the old installation.
func (r *reading) staticFiles() {
	s := r.given["static_files"]
	delete(r.given, "static_files")
	folder := r.path(s)
	if folder != "" && r.name != "" && !r.exists(folder) {
		r.ignore(s.at, s.name, "there is no folder "+core.Quote(folder))
		return
	}
	addParameter(r.service, "staticFiles", folder)
}

func (r *reading) exists(path string) bool {
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(r.name), path)
	}
	_, err := os.Stat(path)
	return err == nil
}

func addParameter(tag *core.Element, name, value string) {
	if value != "" {
		tag.Add(&core.Element{Name: name, Text: value})
	}
}

func (r *reading) finish() {
	r.tags = append(r.tags, r.service)
	if most := r.take("maxpost", size); most != "" {
		limits := core.NewElement("limits")
		addParameter(limits, "event", most)
		r.tags = append(r.tags, limits)
	}
	r.staticFiles()
	r.listen()
	r.guard()
	for _, s := range slices.SortedFunc(maps.Values(r.given), func(a, b setting) int { return a.at.Line - b.at.Line }) {
		r.ignore(s.at, s.name, "the file does not load its module")
	}
}

func (r *reading) listen() {
	address, plain := r.take("address", asWritten), r.take("httpport", port)
	module, secure := r.given["nsopenssl"]
	listener := func(port string) *core.Element {
		e := core.NewElement("listen", "address", net.JoinHostPort(cmp.Or(address, "127.0.0.1"), port))
		r.listeners = append(r.listeners, e)
		return e
	}
	if address != "" || plain != "" || secure {
		listener(cmp.Or(plain, "8000"))
	}
	if delete(r.given, "nsopenssl"); secure {
		e := listener(cmp.Or(r.take("httpsport", port), "8443"))
		addParameter(e, "cert", r.file("certfile", module))
		addParameter(e, "key", r.file("keyfile", module))
	}
}

func (r *reading) guard() {
	auth := core.NewElement("service", "use", "auth")
	for _, m := range []struct{ key, standard, file, parameter string }{
		{"authentication_module", "knauthenticate", "passwordfilepath", "passwd"},
		{"authorization_module", "knauthorize", "permsfilepath", "perms"},
	} {
		module, loaded := r.given[m.key]
		if delete(r.given, m.key); loaded && !strings.Contains(module.text, m.standard) {
			r.refuse(module, fmt.Errorf("only %s is built in, and without the module the router would be open", m.standard))
		} else if loaded {
			addParameter(auth, m.parameter, r.file(m.file, module))
		}
	}
	if len(auth.Children) == 0 {
		return
	}
	if group, given := r.given["groupfilepath"]; given {
		addParameter(auth, "group", r.file("groupfilepath", group))
	} else {
		addParameter(auth, "group", r.groupBeside(auth.Child("passwd")))
	}
	if prefix := r.service.Child("path"); prefix != nil {
		addParameter(auth, "prefix", prefix.Text)
	}
	r.tags = append(r.tags, auth)
}

// groupBeside returns the file of groups that lies beside that of users, if there is one.
func (r *reading) groupBeside(passwd *core.Element) string {
	if passwd == nil || r.name == "" {
		return ""
	}
	group := filepath.Join(filepath.Dir(passwd.Text), "group")
	if !r.exists(group) {
		return ""
	}
	return group
}
