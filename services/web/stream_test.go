package web_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/espalier-pubsub/espalier/services/web"
)

func TestNoLineEndBreaksOutOfAServerSentEvent(t *testing.T) {
	reply, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
	request.Header.Set("Accept", "Text/Event-Stream")
	stream := web.OpenStream(reply, request)
	stream.Send("7", []byte(" a\r\n\nid: 8\rb"))
	if err := stream.Flush(); err != nil || reply.Body.String() != "id: 7\ndata:  a\ndata: \ndata: id: 8\ndata: b\n\n" {
		t.Errorf("got %q, %v", reply.Body, err)
	}
}

func TestAwaitSendsKeepAlivesUntilTheClientGoes(t *testing.T) {
	for accept, want := range map[string]string{"*/*": "\n\n\n", "text/event-stream": ":\n\n:\n\n:\n\n"} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(web.WithKeepAlive(t.Context(), time.Minute), 210*time.Second)
			defer cancel()
			reply, request := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
			request.Header.Set("Accept", accept)
			if err := web.OpenStream(reply, request).Await(nil); !errors.Is(err, context.DeadlineExceeded) || reply.Body.String() != want {
				t.Errorf("got %q, %v", reply.Body, err)
			}
		})
	}
}
