package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// scrape returns some of a service's metrics, without regard to their labels.
func scrape(ctx context.Context, url string, names ...string) ([]float64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	all := map[string]string{}
	for line := range strings.Lines(string(text)) {
		if end := strings.IndexAny(line, "{ "); end > 0 {
			all[line[:end]] = strings.TrimSpace(line[strings.LastIndexByte(line, ' '):])
		}
	}
	values := make([]float64, len(names))
	for i, name := range names {
		if values[i], err = strconv.ParseFloat(all[name], 64); err != nil {
			return nil, fmt.Errorf("/metrics (%s) has no %s", response.Status, name)
		}
	}
	return values, nil
}

// chargeScrapes also checks that a metric has reached a count.
func (t *trial) chargeScrapes(ctx context.Context, url, metric string, least int) error {
	return t.chargeEach(ctx, "to read /metrics", t.turns(200), func(int) error {
		values, err := scrape(ctx, url, metric)
		if err == nil && values[0] < float64(least) {
			err = fmt.Errorf("%s is %v, below %d", metric, values[0], least)
		}
		return err
	})
}
