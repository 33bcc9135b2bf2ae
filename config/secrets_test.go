package config_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

// Every secret has "hush" in it.
const withSecrets = `<services>
  <service use="mail" server="smtp://me:hush0@mail.example" PASSWORD="hush1"><account user="a">hush2</account><account user="b" token="hush3"/></service>
  <service use="mail" server="smtp://mail.example:25"><password>hush4</password></service>
</services>
<notification><plugin use="hook"/></notification>
<subscribe name="s"><filter/><notification><hook key="hush5"/></notification></subscribe>`

var mask = regexp.MustCompile(`\[secret \w+\]`)

func TestSecretsAreNeverShown(t *testing.T) {
	r := ct.Start(t, withSecrets, components...)
	shown := string(r.Configuration())
	ct.Equal(t, len(mask.FindAllString(shown, -1)), 6)
	ct.Says(t, shown, `user="a"`, `server="smtp://mail.example:25"`)
	err := r.Change(withSecrets + services(`<service use="mail" pin="hush6"/>`))
	ct.Refused(t, err, core.CodeBadValue, `"pin"`)
	for _, text := range []string{shown, string(r.Broker().Subscription("s").Text()), err.Error(), r.Log.String()} {
		if strings.Contains(text, "hush") {
			t.Errorf("a secret is in %s", text)
		}
	}
}

func TestAFetchedConfigurationKeepsItsSecretsWhenSentBack(t *testing.T) {
	r := ct.Start(t, withSecrets, components...)
	before, standing := core.FindAll[*core.Args](r.Broker()), r.Broker().Subscription("s")
	edited := strings.Replace(string(r.Configuration()), "mail.example:25", "other.example:25", 1)
	ct.Must(t, r.Reconfigure(t.Context(), []byte(edited)))
	after := core.FindAll[*core.Args](r.Broker())
	ct.Equal(t, after[0], before[0])
	ct.Equal(t, after[1].String("server")+" "+after[1].String("password"), "smtp://other.example:25 hush4")
	ct.Equal(t, r.Broker().Subscription("s"), standing)
	ct.Equal(t, string(r.Configuration()), edited)
}

func TestAMaskServesOnlyItsOwnParameterInItsOwnService(t *testing.T) {
	const body = `<services><service use="mail" password="hush"/></services>`
	r := ct.Start(t, body, components...)
	shown := r.Configuration()
	for _, param := range []string{"server", "pin"} {
		moved := strings.Replace(string(shown), "password=", param+"=", 1)
		ct.Refused(t, r.Reconfigure(t.Context(), []byte(moved)), core.CodeBadValue, `"mail.`+param+`" is a mask`)
	}
	ct.Refused(t, ct.Start(t, body, components...).Reconfigure(t.Context(), shown), core.CodeBadValue, "write the value out")
	ct.Refused(t, ct.Check(t, strings.Replace(body, "hush", string(mask.Find(shown)), 1), components...), core.CodeBadValue, "test.xml:2:31: ")
}
