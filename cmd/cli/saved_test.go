package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestServeStartsWithWhatTheConsoleSaved(t *testing.T) {
	data, file := t.TempDir(), write(t, "service.xml", `<architecture><!-- mine --><pack use="standard"/></architecture>`)
	for saved, flags := range map[string][]string{
		filepath.Join(data, "config.saved"): {"--data", data},
		file + ".saved":                     {"--data", t.TempDir(), "--config", file},
	} {
		args := append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)
		first := start(t, args...)
		url := first.url()
		first.err.await(t, "the console is at "+url+"/console")
		_, running := request(t, "GET", url+"/v1/config", "")
		request(t, "PUT", url+"/v1/config", strings.Replace(running, "</architecture>", `<limits hops="7"/></architecture>`, 1))
		if status, reply := request(t, "POST", url+"/console/api/panels/configuration/save", "{}"); status != 200 {
			t.Fatal(status, reply)
		}
		if _, err := os.Stat(saved); err != nil {
			t.Fatal(err)
		}
		first.interrupt()
		first.exits(0)
		_, running = request(t, "GET", start(t, args...).url()+"/v1/config", "")
		wantIn(t, running, `hops="7"`)
	}
}
