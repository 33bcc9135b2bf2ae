package cli_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/espalier-pubsub/espalier/internal/certtest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/pemfile"
)

// redirected returns a text as the > of Windows PowerShell saves it.
func redirected(t *testing.T, text string) string {
	t.Helper()
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	ct.Must(t, err)
	return saved
}

func TestAServiceAndItsClientRunOnFilesThatPowerShellSaved(t *testing.T) {
	t.Parallel()
	saved := func(name, text string) string { return write(t, name, redirected(t, text)) }
	authority := certtest.Authority(t, "ours")
	server, client := authority.Issue(t, "localhost"), authority.Issue(t, "ada")
	entry := passwd(t, redirected(t, "pässword\n"), "ada").exits(0).out.String()
	ca := saved("ca.pem", authority.Cert)
	configuration := saved("service.xml", `<architecture><pack use="standard"/>
		<listen address="127.0.0.1:0" cert="`+saved("cert.pem", server.Cert+server.Key)+`" clientCA="`+ca+`"/>
		<services><service use="auth" passwd="`+saved("passwd", entry)+`"/></services></architecture>`)
	url := start(t, "serve", "--data", t.TempDir(), "--config", configuration).err.await(t, `serving on (https://[0-9.:]+)\n`)
	pub := func(password string) *command {
		return start(t, "pub", "--url", url, "--ca", ca, "--cert", saved("ada.pem", client.Cert+client.Key),
			"--user", "ada", "--password-file", saved("password", password), saved("app.log", "[INFO] up\n"))
	}
	pub("pässword\n").exits(0)
	pub("password\n").exits(1)
}

func TestAFaultInUTF16IsShownWithItsLineAndAnArchiveWithout(t *testing.T) {
	t.Parallel()
	wantIn(t, start(t, "check", write(t, "s.xml", redirected(t, "<filter>\n<EQ name=“a”/>"))).exits(1).err.String(), "2 | <EQ name=“a”/>")
	packed := write(t, "t.csv", "\x1f\x8b\x08\x00")
	ct.Equal(t, start(t, "check", packed).exits(1).err.String(), packed+":1:1: this is compressed with gzip; unpack it first\n")
}

func TestNoAuthorityOfABundleIsPassedOver(t *testing.T) {
	t.Parallel()
	first, second := certtest.Authority(t, "first"), certtest.Authority(t, "second")
	want, err := pemfile.Authorities("f", []byte(first.Cert+second.Cert))
	ct.Must(t, err)
	for how, bundle := range map[string]string{
		"marked":      "\uFEFF" + first.Cert + "\uFEFF" + second.Cert,
		"run on":      strings.TrimSpace(first.Cert) + "\uFEFF" + second.Cert,
		"indented":    first.Cert + "  " + strings.ReplaceAll(second.Cert, "\n", "\n\u00a0 "),
		"with CR":     strings.ReplaceAll(first.Cert+second.Cert, "\n", "\r"),
		"in DER form": string(first.Pair.Certificate[0]) + string(second.Pair.Certificate[0]),
	} {
		if got, err := pemfile.Authorities("f", []byte(bundle)); err != nil || !got.Equal(want) {
			t.Errorf("%s: other certificates, or %v", how, err)
		}
	}
	for key, cause := range map[string]string{
		"\x30\x82\x09\x01\x02\x01\x03": "PKCS #12", "-----BEGIN ENCRYPTED PRIVATE KEY-----\nAAAA\n-----END ENCRYPTED PRIVATE KEY-----\n": "passphrase",
	} {
		_, err := pemfile.Pair("cert", []byte(first.Cert), "key", []byte(key))
		ct.Refused(t, err, "bad-value", cause)
	}
}

func TestCheckKnowsAConfigurationThatIsLongerThanItsFirstLook(t *testing.T) {
	t.Parallel()
	long := `<architecture><pack use="standard"/><!--` + strings.Repeat(" ", 100<<10) + `--></architecture>`
	wantIn(t, run(t, "check", write(t, "long.xml", long)), `"kind":"configuration"`)
}
