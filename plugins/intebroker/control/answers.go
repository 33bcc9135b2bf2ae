package control

import (
	"encoding/xml"
	"time"
)

// Status sums up a service. Its counts of events run from the service's start, and those of notifications from
// the making of each queue that exists now.
type Status struct {
	XMLName xml.Name `json:"-" xml:"status"`

	Paused    bool   `json:"paused" xml:"paused,attr"`
	Held      int    `json:"held" xml:"held,attr"`     // publishes that wait for the pause to end
	Format    string `json:"format" xml:"format,attr"` // "binary" or "text"
	Safestore bool   `json:"safestore" xml:"safestore,attr"`

	Publishers  int `json:"publishers" xml:"publishers,attr"`   // named ones that are connected
	Subscribers int `json:"subscribers" xml:"subscribers,attr"` // queues that are being read
	Queues      int `json:"queues" xml:"queues,attr"`
	Topics      int `json:"topics" xml:"topics,attr"` // pairs of a topic and a queue

	Published      int64 `json:"published" xml:"published,attr"`
	PublishedBytes int64 `json:"publishedBytes" xml:"publishedBytes,attr"` // as the events are held in memory
	Sorted         int64 `json:"sorted" xml:"sorted,attr"`                 // put into queues
	Queued         int64 `json:"queued" xml:"queued,attr"`                 // not yet acknowledged
	Delivered      int64 `json:"delivered" xml:"delivered,attr"`           // acknowledged
}

// Queue describes the queue of a subscriber or an auditor. Sorted is the sum of Queued, Delivered, Dropped
// and DeadLettered.
type Queue struct {
	XMLName xml.Name `json:"-" xml:"queue"`

	Name         string `json:"name" xml:"name,attr"`
	Queued       int64  `json:"queued" xml:"queued,attr"`
	Bytes        int64  `json:"bytes" xml:"bytes,attr"` // of what is queued
	Leased       int    `json:"leased" xml:"leased,attr"`
	Sorted       int64  `json:"sorted" xml:"sorted,attr"`
	Delivered    int64  `json:"delivered" xml:"delivered,attr"`
	Dropped      int64  `json:"dropped" xml:"dropped,attr"` // by a flush or a limit
	DeadLettered int64  `json:"deadLettered" xml:"deadLettered,attr"`
	Topics       int    `json:"topics" xml:"topics,attr"`
	Connected    bool   `json:"connected" xml:"connected,attr"`
	Address      string `json:"address,omitempty" xml:"address,attr,omitempty"` // of a reader; shown to administrators
}

// Topic is one queue's subscription to one topic.
type Topic struct {
	XMLName xml.Name `json:"-" xml:"topic"`

	Topic string `json:"topic" xml:"topic,attr"` // without a leading slash
	Queue string `json:"queue" xml:"queue,attr"`
	Fault string `json:"fault,omitempty" xml:"fault,attr,omitempty"` // why it is not in force, if it is not
}

// Publisher describes what has been published under one name since the service started.
type Publisher struct {
	XMLName xml.Name `json:"-" xml:"publisher"`

	Name      string    `json:"name" xml:"name,attr"`
	Published int64     `json:"published" xml:"published,attr"`
	Bytes     int64     `json:"bytes" xml:"bytes,attr"`
	Last      time.Time `json:"last" xml:"last,attr"`
	Connected bool      `json:"connected" xml:"connected,attr"`
	Address   string    `json:"address,omitempty" xml:"address,attr,omitempty"`
}

// Done is the outcome of a command that changes something.
type Done struct {
	XMLName xml.Name `json:"-" xml:"done"`

	// Count is how many topics, notifications, readers or queues it changed: zero if there was nothing to do.
	Count   int64  `json:"count" xml:"count,attr"`
	Message string `json:"message" xml:"message,attr"` // the same for people
}

// Answer is that to any command. Only the part that the command is about is set.
type Answer struct {
	XMLName xml.Name `json:"-" xml:"intebroker"`

	Done       *Done       `json:"done,omitzero"`
	Status     *Status     `json:"status,omitzero"`
	Queues     []Queue     `json:"queues,omitzero" xml:"queue"`
	Topics     []Topic     `json:"topics,omitzero" xml:"topic"`
	Publishers []Publisher `json:"publishers,omitzero" xml:"publisher"`
}
