package httpapi_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	dt "github.com/espalier-pubsub/espalier/internal/durabletest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/services/profiling"
)

func startProfiled(t *testing.T) (*dt.Site, servetest.Service) {
	s := dt.Start(t, `<services><service use="profiling" longest="1m"/></services>`, profiling.Service)
	return s, servetest.Service{URL: s.URL}
}

func TestProfilesAreForAdministratorsAlone(t *testing.T) {
	s, service := startProfiled(t)
	for path := range strings.FieldsSeq("/debug/pprof/ " + s.Do("GET", "/debug/pprof/", "", 200, "/profile\n", "/heap\n", "/trace\n")) {
		send(t, service, "GET "+path, "", "X-Forwarded-For", "192.0.2.1").is(403, "denied")
	}
	s.Do("GET", "/debug/pprof/goroutine?debug=2", "", 200, "TestProfilesAreForAdministratorsAlone")
	s.Do("GET", "/debug/pprof/heap?gc=1&debug=1", "", 200, "heap profile")
	s.Do("GET", "/debug/pprof/haep", "", 404, `\"heap\"`)
	s.Do("GET", "/debug/pprof/heap?seconds=1", "", 400, "unknown parameter")
	s.Do("GET", "/debug/pprof/heap?debug=yes", "", 400, "debug must be")
	for _, seconds := range []string{"61", "0", "NaN", "soon"} {
		s.Do("GET", "/debug/pprof/profile?seconds="+seconds, "", 400, "from 0.001 to 60")
	}
	_, pattern := http.DefaultServeMux.Handler(httptest.NewRequestWithContext(t.Context(), "GET", "/debug/pprof/", nil))
	ct.Equal(t, pattern, "")
}

func TestARecordingRunsAloneAndForItsTime(t *testing.T) {
	for name, want := range map[string]string{"profile": "cpu", "mutex": "contentions", "block": "contentions", "trace": "go 1."} {
		s, service := startProfiled(t)
		path := "/debug/pprof/" + name + "?seconds=20"
		replied := make(chan reply, 1)
		go func() {
			defer close(replied)
			replied <- send(t, service, "GET "+path, "")
		}()
		s.Clock.AwaitAlarms(t, 1)
		ct.Equal(t, runtime.SetMutexProfileFraction(-1) > 0, name == "mutex")
		s.Do("GET", path, "", 409, "another request")
		s.Clock.Advance(20 * time.Second)
		var body io.Reader = (<-replied).body
		if name != "trace" {
			unpacked, err := gzip.NewReader(body)
			check(t, err)
			body = unpacked
		}
		content, err := io.ReadAll(body)
		check(t, err)
		ct.Equal(t, strings.Contains(string(content), want), true)
		ct.Equal(t, runtime.SetMutexProfileFraction(-1), 0)
	}
}
