package knownow_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/config/standard"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
	"github.com/espalier-pubsub/espalier/services/web"
)

// impatient hangs up once a reply has begun, which ends a tunnel.
type impatient struct {
	*httptest.ResponseRecorder
	hangUp func()
}

func (w impatient) Write(p []byte) (int, error) {
	w.hangUp()
	return w.ResponseRecorder.Write(p)
}

func FuzzKnowNowFormsGetAWellFormedAnswer(f *testing.F) {
	for _, requests := range []string{
		"kn_to=/a&kn_id=1&kn_payload=%FF+x;kn_expires=%2B5\ndo_method=update_notify&kn_to=/a&kn_id=1&b=2\ndo_method=delete_notify&kn_to=/a&kn_id=1",
		"do_method=route&kn_from=/a&kn_to=/b/kn_journal&kn_id=r&do_max_n=2&kn_deletions=true\ndo_method=route&kn_from=/b/kn_journal&do_max_age=infinity",
		"do_method=update_route&kn_from=/a&kn_id=r&kn_content_filter=x\ndo_method=delete_route&kn_from=/a&kn_id=r&kn_status_to=/s",
		"do_method=batch&kn_batch=do_method%3Dadd_topic%26kn_to%3D/c%26kn_max_queue_size%3D1&kn_batch=do_method%3Dclear_topic%26kn_to%3D/c",
		"kn_to=/a/kn_subtopics&kn_id=d&kn_response_format=js\ndo_method=delete_topic&kn_to=/a\ndo_method=whoami\nkn_to=%",
	} {
		f.Add(requests)
	}
	known, err := standard.Registry()
	ct.Must(f, err)
	open, limits := ct.Stranger(f, standard.Configuration, known), core.DefaultLimits()
	routes := httpapi.Routes(open().Broker())
	post := routes[slices.IndexFunc(routes, func(r web.Route) bool { return r.Pattern == "POST /kn" })]
	f.Fuzz(func(t *testing.T, requests string) {
		session := open()
		defer session.Close()
		for text := range strings.SplitSeq(requests, "\n") {
			text = "kn_response_format=simple&" + text
			form, err := wire.ParseForm(text, &limits)
			ct.Explained(t, err, "")
			if again, err := wire.ParseForm(form.Encode(), &limits); err != nil || !slices.Equal(again, form) {
				t.Fatalf("%q became %q, %v", form, again, err)
			}
			ctx, hangUp := context.WithCancel(t.Context())
			w := impatient{httptest.NewRecorder(), hangUp}
			ct.Must(t, post.Handle(w, httptest.NewRequestWithContext(ctx, http.MethodPost, "/kn", strings.NewReader(text)), session))
			if hangUp(); w.Code == http.StatusInternalServerError {
				t.Fatalf("%q got a 500: %s", text, w.Body)
			}
			if form.Get(wire.ResponseFormat) == "simple" && strings.HasPrefix(w.Header().Get("Content-Type"), "text/plain") {
				checkFrames(t, w.Body.String())
			}
		}
	})
}

func checkFrames(t *testing.T, reply string) {
	for rest := []byte(strings.TrimRight(reply, " ")); len(rest) > 0; {
		frame, after, err := wire.CutSimple(rest)
		if rest = after; frame == nil {
			t.Fatalf("%q is not whole frames: %v", reply, err)
		}
	}
}
