// Package core runs evaluation trees and knows nothing about what their nodes mean.
//
// An [Event] enters through [Session.Publish], passes the input filters, gets its place in one total
// order, and is offered by a [Dispatcher] to the leaves of each [Subscription]. Matches climb the tree
// through [Operator] nodes to the notification [Policy], pass the output filters, and wait in the
// subscription's bounded outbox.
//
// Every feature is a [Component]: a plain value that declares its name, parameters and needs. A [Plan]
// lists the components that a [Broker] runs. Built-in components use nothing but this package's
// exported API, so anything that they do, yours can.
//
// The broker calls operators, predicates, policies, filters and indexes one at a time, so they need no
// locks. In return they must not block, and must not call the broker back.
package core
