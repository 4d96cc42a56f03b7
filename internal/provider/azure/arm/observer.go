package arm

// Observer counts the requests to Azure. Its methods are called from several goroutines.
type Observer interface {
	// Answered tells of a request. An empty method is GET, and the status is 0 if no answer came.
	Answered(method string, status int)
	// PutOff tells of a request that was not sent, so as to stay within Azure's limits.
	PutOff()
}

type unobserved struct{}

func (unobserved) Answered(string, int) {}
func (unobserved) PutOff()              {}
