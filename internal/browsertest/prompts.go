package browsertest

import (
	"sync/atomic"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/chromedp"

	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

// AnswerPrompts stands in for the user at the browser's password dialog, and counts how often that opens.
func (b Tab) AnswerPrompts(user, password string) *atomic.Int64 {
	asked := new(atomic.Int64)
	requests, prompts := chromedp.Events(b.Ctx, fetch.RequestPaused), chromedp.Events(b.Ctx, fetch.AuthRequired)
	go func() {
		for request, err := range requests {
			if err != nil {
				return
			}
			_, _ = chromedp.Call(b.Ctx, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: request.RequestID}) // the page may have given up
		}
	}()
	go func() {
		for prompt, err := range prompts {
			if err != nil {
				return
			}
			asked.Add(1)
			_, _ = chromedp.Call(b.Ctx, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{
				RequestID: prompt.RequestID,
				AuthChallengeResponse: &fetch.AuthChallengeResponse{
					Response: fetch.AuthChallengeResponseResponseProvideCredentials, Username: user, Password: password,
				},
			})
		}
	}()
	_, err := chromedp.Call(b.Ctx, fetch.Enable, fetch.EnableParams{HandleAuthRequests: new(true)})
	ct.Must(b.T, err)
	return asked
}
