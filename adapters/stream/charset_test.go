package stream_test

import (
	"testing"

	"github.com/espalier-pubsub/espalier/internal/servetest"
)

func TestAWebSocketsTextIsUTF8WhateverItDeclares(t *testing.T) {
	b := openSocket(t, servetest.Start(t, servetest.Plan()))
	b.ask(`{"message":"<?xml version='1.0' encoding='ISO-8859-1'?><protocol><echo text='Zürich'/></protocol>"}`, `"answer"`, "Zürich")
}
