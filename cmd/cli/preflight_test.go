package cli_test

import "testing"

func TestCheckJudgesWhatCannotBeDeliveredAsAServiceDoes(t *testing.T) {
	t.Parallel()
	const guards = `<beginGuard><require>a</require></beginGuard><pattern operation="sequence"><require>b</require></pattern><endGuard><require>c</require></endGuard>`
	for _, c := range []struct {
		subscription, remedy, says string
		starts                     bool // a service does, if it is standing
	}{
		{`<subscription><filter/></subscription><notification><webhook url="http://127.0.0.1:1/hook"/></notification>`,
			`<allow url="http://127.0.0.1:1/"/>`, `may not connect to "http://127.0.0.1:1/hook"`, true},
		{`<subscription><rule>` + guards + `<action operation="e-mail"/></rule></subscription>`,
			`<services><service use="mail" server="127.0.0.1:1" from="a@example.com" to="b@example.com"/></services>`, "needs the mail service", false},
	} {
		configuration := func(entries string) string {
			return write(t, "service.xml", `<architecture><pack use="standard"/>`+"\n"+entries+`</architecture>`)
		}
		standing := `<subscribe name="s">` + c.subscription + `</subscribe>`
		code, service := 1, start(t, "serve", "--listen", "127.0.0.1:0", "--config", configuration(standing))
		if c.starts {
			code = 0
			service.url()
			service.err.await(t, "will wait")
		} else {
			service.exits(1)
		}
		wantIn(t, start(t, "check", configuration(standing)).exits(code).err.String(), "service.xml:2:", c.says)
		wantIn(t, start(t, "check", "--config", configuration(standing)).exits(code).err.String(), c.says)
		run(t, "check", configuration(standing+c.remedy))

		file := write(t, "s.xml", standing)
		wantIn(t, start(t, "check", file).exits(1).err.String(), "s.xml:1:", c.says)
		run(t, "check", "--config", configuration(c.remedy), file)
		run(t, "match", file, write(t, "events.jsonl", `{"a":1}`+"\n"+`{"b":1}`+"\n"+`{"c":1}`))
	}
}
