package cli_test

import (
	"testing"
)

func TestServeRunsAKnrouterConfUntilAClientShutsItDown(t *testing.T) {
	conf := write(t, "knrouter.conf", "set httpport 0\nns_section ns/server/a/module/nskn\nns_param url /events\nns_param maxthreads 50\n")
	wantIn(t, run(t, "check", "--format", "text", conf), "ok, a configuration")
	c := start(t, "serve", "--config", conf, "--data", t.TempDir())
	status, reply := request(t, "POST", c.url()+"/events", "do_method=shutdown&kn_response_format=simple")
	if status != 200 {
		t.Fatal(status, reply)
	}
	wantIn(t, c.exits(0).err.String(), `knrouter.conf:4: ignored "maxthreads"`, "stopping")
}

func TestCheckNamesTheLineOfAFaultInAKnrouterConf(t *testing.T) {
	conf := write(t, "knrouter.conf", "# ports\nset httpport http\n")
	wantIn(t, start(t, "check", "--config", conf).exits(1).err.String(), "knrouter.conf:2: cannot use httpport")
}
