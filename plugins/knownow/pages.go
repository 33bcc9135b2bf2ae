package knownow

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/microserver"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
)

// pages are the do_methods that have no status event.
var pages = []string{"blank", "help", "lib", "noop", "whoami"}

func (x *exchange) servePage(method string) {
	switch method {
	case "blank":
		x.blank()
	case "help":
		x.help()
	case "lib":
		x.page(scriptType, microserver.AppendLibrary(x.whoami(), x.keepAlive))
	case "whoami":
		x.page(scriptType, x.whoami())
	default:
		x.page(plainType, nil)
	}
}

var scriptType = []string{"text/javascript; charset=utf-8"}

// page is never cached, because it depends on the user and on the configuration.
func (x *exchange) page(contentType []string, body []byte) {
	header := x.w.Header()
	header["Content-Type"], header["X-Content-Type-Options"], header["Cache-Control"] = contentType, noSniff, noStore
	_, _ = x.w.Write(body) // nobody is left to tell
}

// whoami returns a script whose strings are UTF-8, one character for each byte.
func (x *exchange) whoami() (script []byte) {
	assign := func(start, value string) {
		script = append(wire.AppendLiteral(append(script, start...), value), ";\n"...)
	}
	user := x.session.Client().Principal.Name
	assign("self.kn_userid = ", cmp.Or(user, "anonymous"))
	assign("self.kn_displayname = ", cmp.Or(user, "Anonymous User"))
	assign("if (!self.kn_server) self.kn_server = ", cmp.Or(x.javascriptServer, x.path))
	if languages := x.r.Header.Get("Accept-Language"); languages != "" {
		assign("if (self.kn_lang == null) self.kn_lang = ", languages)
	}
	if x.javascriptDomain != "" {
		assign("document.domain = ", x.javascriptDomain)
	}
	return script
}

func (x *exchange) blank() {
	const end = "<script>if(parent.kn_redrawCallback)parent.kn_redrawCallback(window)</script></body></html>\n"
	x.page(htmlType, append(wire.AppendPageStart(nil, x.path, false), end...))
}

func (x *exchange) help() {
	if x.helpURL != "" {
		http.Redirect(x.w, x.r, x.helpURL, http.StatusFound)
		return
	}
	x.page(plainType, []byte(strings.NewReplacer("URL", x.base(), "METHODS", strings.Join(methods(), "\n  ")).Replace(helpText)))
}

const helpText = `This is Espalier, speaking the protocol of the KnowNow Event Router.

Open a tunnel, which streams a journal:
  curl -N 'URL/who/me/kn_journal?kn_response_format=simple'
Route a topic into the journal:
  curl URL -d 'do_method=route&kn_from=/chat&kn_to=/who/me/kn_journal&kn_response_format=simple'
Publish to the topic:
  curl URL -d 'do_method=notify&kn_to=/chat&kn_payload=hello&kn_response_format=simple'

The values of do_method:
  METHODS
`
