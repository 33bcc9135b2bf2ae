// Package peers joins services as equals, so that a subscriber on one gets what is published on any other.
//
// Each node floods an advert with its neighbours and its interest: the constraints of its subscriptions'
// leaves. So each knows the whole graph, and the next hop of a shortest path to every other.
//
// Delivery is end to end. The node where an event enters keeps a mailbox for each other node, and puts the
// event in those whose interest it meets. It sends each mailbox as a stream of numbered entries, and again from
// the oldest when a path changes or nothing is acknowledged. Nodes on the way keep nothing. The last takes only
// the entry that is next, and commits its number with the event. Order and the lack of copies thus depend on
// no property of the graph.
package peers
