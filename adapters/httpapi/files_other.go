//go:build !unix

package httpapi

import "math"

func mostOpenFiles() int { return math.MaxInt32 }
