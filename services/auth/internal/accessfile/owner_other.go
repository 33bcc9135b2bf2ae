//go:build !unix

package accessfile

import "os"

// copyOwner has nothing to do where a new file takes its permissions from its folder.
func copyOwner(*os.File, os.FileInfo) error { return nil }
