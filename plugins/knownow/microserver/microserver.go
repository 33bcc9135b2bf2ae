// Package microserver has the JavaScript library that pages load from do_method=lib.
package microserver

import _ "embed" // for the library

// Library is the script that follows the text of whoami.
//
//go:embed library.js
var Library []byte
