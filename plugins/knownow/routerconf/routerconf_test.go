package routerconf_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/plugins/knownow/routerconf"
)

func translate(t *testing.T, name, text string) (configuration string, ignored []string) {
	t.Helper()
	configtest.Equal(t, routerconf.Is([]byte(text)), true)
	translation, err := routerconf.Translate(name, []byte(text))
	configtest.Must(t, err)
	return strings.NewReplacer("\n", "", "  ", "").Replace(string(translation.Configuration())), translation.Ignored
}

func TestAFileBecomesAConfigurationAndWhatIsIgnoredIsNamed(t *testing.T) {
	text, err := os.ReadFile("testdata/knrouter.conf")
	configtest.Must(t, err)
	for _, variant := range []string{string(text), "\uFEFF" + strings.ReplaceAll(string(text), "\n", "\r\n"), strings.ReplaceAll(string(text), "\n", "\r") + "\x1a"} {
		got, ignored := translate(t, "knrouter.conf", variant)
		configtest.Equal(t, got, `<architecture><pack use="standard"/><listen address="127.0.0.1:8100"/><services><service use="knownow">`+
			`<hostname>kn.example</hostname><expiry>+600</expiry><reconnect>120s</reconnect><persistent>/orders</persistent><persistent>/stock</persistent>`+
			`<tunnelHeader>proxy-hint: unbuffered</tunnelHeader><tunnelHeader>x-price: $5</tunnelHeader><javascriptServer>http://kn.example/kn</javascriptServer>`+
			`</service></services><limits><event>1MiB</event></limits></architecture>`)
		configtest.Equal(t, len(ignored), 5)
		configtest.Says(t, strings.Join(ignored, "\n"), `knrouter.conf:11: ignored "maxthreads"`, `:23: ignored "filter_module"`, `:29: ignored "exec"`,
			`:4: ignored "address": its value depends on "[ns_info address]"`, `:27: ignored "permsFilePath"`)
	}
}

func TestModulesTurnOnPersistenceAccessControlAndTLS(t *testing.T) {
	dir := t.TempDir()
	configtest.Must(t, os.WriteFile(filepath.Join(dir, "group"), nil, 0o600))
	got, ignored := translate(t, filepath.Join(dir, "knrouter.conf"), `set address ::1
ns_param nsopenssl ${bindir}/nsopenssl${ext}
ns_param url /events
ns_param persistence_module "${bindir}/nsknp${ext}"
ns_param authentication_module "${bindir}/knauthenticate${ext}"
ns_param authorization_module "${bindir}/knauthorize${ext}"
ns_section ns/server/${servername}/module/knauthenticate"
ns_param passwordFilePath "${homedir}/conf/passwd"
ns_param permsFilePath ${homedir}\rules\perms
ns_section ns/module/nsopenssl
ns_param port 9443
ns_param CertFile cert.pem
ns_param KeyFile rsa.pem`)
	configtest.Says(t, got, `<listen address="[::1]:8000"/><listen address="[::1]:9443"><cert>cert.pem</cert><key>rsa.pem</key></listen>`, "<persistent>/**</persistent>",
		`<service use="auth"><passwd>passwd</passwd><perms>../rules/perms</perms><group>group</group><prefix>/events</prefix></service>`)
	configtest.Equal(t, len(ignored), 0)
}

func TestAFaultIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"ns_param help_url \"a\n\n":                             "f:2: this quotation mark is never closed",
		"ns_param help_url \"a\nns_param url \"/b\"":            "f:2: the quotation that begins here",
		"ns_param “authorization_module” knauthorize":           "f:2: \"“\" cannot stand here",
		"ns_param\u00a0maxline 5":                               "plain spaces",
		"set b [x":                                              "f:2: this [ is never closed",
		"ns_param maxline":                                      "f:2: ns_param takes 2 words",
		"set httpport 80000":                                    "f:2: cannot use httpport",
		"ns_param atomic_router maybe":                          "true or false",
		"ns_param help_url \xff":                                "not UTF-8",
		strings.Repeat("set a $a$a\n", 20):                      "a value may have 64KiB",
		"ns_param authorization_module ldap.so":                 "the router would be open",
		"ns_param authorization_module knauthorize":             "does not set permsfilepath",
		"if {1} {ns_param authorization_module knauthorize.so}": "access control is set inside",
		"ns_param authorization_module knauthorize\nns_param permsFilePath [pwd]/perms": "f:3: cannot use permsFilePath",
	} {
		_, err := routerconf.Translate("f", []byte("set a 1\n"+text))
		configtest.Refused(t, err, core.CodeOf(err), want)
	}
}

func TestOtherDocumentsAreNotTakenForOne(t *testing.T) {
	for _, text := range []string{"", "<architecture>\nset a 1</architecture>", "<?xml version='1.0'?>\n<!--\nset a 1\n-->", `{"a":1}`, "a,b\n1,2"} {
		configtest.Equal(t, routerconf.Is([]byte(text)), false)
	}
}
