package web

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Query returns a request's query. It refuses a parameter that is neither among the known ones nor
// access_token, because one that was skipped would quietly change what the request means.
func Query(r *http.Request, known ...string) (url.Values, error) {
	const most = 10_000 // net/url takes no more
	if strings.Count(r.URL.RawQuery, "&") >= most {
		return nil, core.Errorf(core.CodeTooLarge, "a query may have at most %d parameters", most)
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, core.Errorf(core.CodeSyntax, "cannot read the query: %w; write %% as %%25 and ; as %%3B", err)
	}
	known = append(slices.Clip(known), "access_token")
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, name) {
			return nil, core.Errorf(core.CodeUnknownParameter, "unknown parameter %s in the query%s", core.Quote(name), core.Suggest(name, known))
		}
	}
	return query, nil
}

// QueryDuration reads a parameter as [core.ParseDuration] does. One that is absent is zero.
func QueryDuration(query url.Values, name string) (time.Duration, error) {
	if !query.Has(name) {
		return 0, nil
	}
	d, err := core.ParseDuration(query.Get(name))
	if err != nil {
		return 0, core.Errorf(core.CodeBadValue, "the query's %s: %w", name, err)
	}
	return d, nil
}
