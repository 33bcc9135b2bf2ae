// Package parser turns bytes into events and element trees, and back.
//
// [Events] reads events in XML, JSON or CSV, and [Document] reads any other XML. [PlainText] and
// [PlainReader] give any other text file the same choice of encodings. Every reader of events works the same
// way: a scanner checks one event in a pooled window of the input and notes the offsets of its parts, the
// event's bytes are copied once, and its names and values are cut from that copy. Lines and columns are
// counted only when they are asked for.
package parser
