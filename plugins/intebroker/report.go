package intebroker

import (
	"context"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/safestore"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// describe gives addresses only if asked to, since they are for administrators.
func (q *queues) describe(prefix string, stats mailbox.Stats, withAddress bool) control.Queue {
	row := control.Queue{
		Name: strings.TrimPrefix(stats.Name, prefix), Queued: stats.Count, Bytes: stats.Bytes, Leased: stats.Leased,
		Sorted: stats.Appended, Delivered: stats.Acknowledged, Dropped: stats.Dropped, DeadLettered: stats.DeadLettered,
	}
	if present := q.readers.present(stats.Name); len(present) > 0 {
		if row.Connected = true; withAddress {
			row.Address = present[0].Session.Client().Address
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if s := q.topics[row.Name]; s != nil && prefix == queuePrefix {
		row.Topics = len(s.topics)
	}
	return row
}

func (q *queues) list(prefix string, withAddress bool) []control.Queue {
	rows := []control.Queue{}
	for _, stats := range q.boxes.List(prefix) {
		rows = append(rows, q.describe(prefix, stats, withAddress))
	}
	return rows
}

func (q *queues) listTopics(queues []control.Queue) []control.Topic {
	rows := []control.Topic{}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, queue := range queues {
		for _, topic := range q.topicsOf(queue.Name) {
			row := control.Topic{Topic: topic, Queue: queue.Name}
			if fault := q.topics[queue.Name].topics[topic].fault(); fault != nil {
				row.Fault = fault.Error()
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// traffic returns how many events the broker has ordered, and their size.
func (q *queues) traffic(ctx context.Context) (events, bytes int64, err error) {
	err = q.broker.Update(ctx, func(*core.Tx) error { events, bytes = q.published, q.publishedBytes; return nil })
	return events, bytes, err
}

func (q *queues) status(ctx context.Context) (status control.Status, err error) {
	status = q.totals()
	status.Published, status.PublishedBytes, err = q.traffic(ctx)
	status.Format, status.Safestore = optionsOf(q.broker).format, selects(q.broker, safestore.Service.Name)
	return status, err
}

// totals does not call the broker, so a gauge may call it.
func (q *queues) totals() control.Status {
	s := control.Status{Publishers: q.publishers.connected()}
	s.Paused, s.Held = q.valve.state()
	s.Subscribers = q.readers.count(queuePrefix)
	sum := q.boxes.Totals(queuePrefix)
	s.Queues, s.Sorted, s.Queued, s.Delivered = int(sum.Mailboxes), sum.Appended, sum.Count, sum.Acknowledged
	q.mu.Lock()
	defer q.mu.Unlock()
	s.Topics = q.bound
	return s
}

// declareMetrics sums up the queues once for each reading of the metrics, which are read in the order in which
// they are declared. The counters grow by what those sums have gained, so a delivery costs them nothing.
func (q *queues) declareMetrics(s *core.Setup) {
	var now control.Status
	var sorted, delivered *core.Counter
	s.OnStart(func(context.Context) error { now = q.totals(); return nil })
	s.Gauge("queues", "Queues of named subscribers.", func() float64 {
		before := now
		now = q.totals()
		sorted.Add(int(max(now.Sorted-before.Sorted, 0)))
		delivered.Add(int(max(now.Delivered-before.Delivered, 0)))
		return float64(now.Queues)
	})
	sorted = s.Counter("queue_sorted_total", "Notifications put into queues.")
	delivered = s.Counter("queue_delivered_total", "Notifications acknowledged in queues.")
	s.Gauge("queue_waiting", "Notifications that wait in queues.", func() float64 { return float64(now.Queued) })
	s.Gauge("queue_topics", "Pairs of a queue and a topic.", func() float64 { return float64(now.Topics) })
	s.Gauge("queue_readers", "Queues that are being read.", func() float64 { return float64(now.Subscribers) })
	s.Gauge("publishers_connected", "Named publishers that are connected.", func() float64 { return float64(now.Publishers) })
	s.Gauge("publishes_held", "Publishes that wait for a pause to end.", func() float64 { return float64(now.Held) })
	s.Gauge("publishers_paused", "1 while publishers are paused.", func() float64 {
		if now.Paused {
			return 1
		}
		return 0
	})
}
