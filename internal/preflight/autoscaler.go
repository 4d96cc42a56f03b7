package preflight

// Autoscaler is what the cluster autoscaler says of itself. The zero value means that there is none.
type Autoscaler struct {
	// Headroom is how many more nodes each pool may get, by pool name.
	Headroom map[string]int `json:"headroom,omitempty"`
	// Unread says why its status could not be read, if so. There is then no headroom.
	Unread string `json:"unread,omitempty"`
	// Failures is why it has last failed to grow a pool, by pool name, while it is backing off.
	Failures map[string]string `json:"failures,omitempty"`
}
