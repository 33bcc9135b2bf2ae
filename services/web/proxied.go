package web

import "net/http"

// Proxied reports whether a request says that it came through a proxy, so that its address is not its sender's.
func Proxied(r *http.Request) bool {
	return r.Header["Forwarded"] != nil || r.Header["X-Forwarded-For"] != nil || r.Header["X-Real-Ip"] != nil
}
