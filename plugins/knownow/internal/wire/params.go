package wire

// The parameters that steer a request.
const (
	Method          = "do_method"
	To              = "kn_to"
	From            = "kn_from"
	StatusTo        = "kn_status_to"
	StatusFrom      = "kn_status_from"
	ResponseFormat  = "kn_response_format"
	ResponseFlush   = "kn_response_flush"
	Batch           = "kn_batch"
	MaxAge          = "do_max_age"
	MaxN            = "do_max_n"
	SinceCheckpoint = "do_since_checkpoint"
)

// The headers of events.
const (
	ID            = "kn_id"
	Payload       = "kn_payload"
	Time          = "kn_time_t"
	Expires       = "kn_expires"
	Deleted       = "kn_deleted"
	RouteID       = "kn_route_id"
	RouteLocation = "kn_route_location"
	RoutedFrom    = "kn_routed_from"
	Checkpoint    = "kn_route_checkpoint"
	RouteHops     = "kn_route_hops" // how many off-host routes the event has crossed
	Gap           = "kn_gap"        // in a notice of loss: how many events, or -1
	Status        = "status"
	ContentType   = "content-type"
)

// The headers of routes and the properties of topics.
const (
	URI            = "kn_uri"
	Deletions      = "kn_deletions"
	Subscription   = "kn_subscription"
	FilterName     = "kn_filtername"
	FilterParams   = "kn_filterparams"
	DefaultExpires = "kn_default_kn_expires"
	MaxQueueSize   = "kn_max_queue_size"
)
