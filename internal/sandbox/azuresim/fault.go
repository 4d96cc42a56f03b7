package azuresim

// Always, as Match.Times, keeps a fault until it is removed.
const Always = -1

// Match selects the requests or operations that a fault applies to. Requests that are refused
// for their token, role, API version or rate never match.
type Match struct {
	// Call and Pool match anything when empty, except that Token must be named.
	Call Call
	Pool string
	// Skip lets this many matches pass first.
	Skip int
	// Times is how often the fault strikes: once by default, or Always.
	Times int
}

type faultKind int

const (
	refuse faultKind = iota
	dropRequest
	loseReply
	before
	after
	// interrupt stalls or fails an operation.
	interrupt
)

// Fault is an injected fault or hook.
type Fault struct {
	server  *Server
	kind    faultKind
	match   Match
	failure *Error
	hook    func(Request)
	steps   int

	seen, hits       int
	reached, removed chan struct{}
}

// Refuse answers matching requests with an error. They have no effect.
func (s *Server) Refuse(match Match, failure Error) *Fault {
	return s.inject(&Fault{kind: refuse, match: match, failure: &failure})
}

// DropRequest cuts the connection before a matching request has any effect.
func (s *Server) DropRequest(match Match) *Fault {
	return s.inject(&Fault{kind: dropRequest, match: match})
}

// LoseReply cuts the connection after a matching request has taken effect.
func (s *Server) LoseReply(match Match) *Fault {
	return s.inject(&Fault{kind: loseReply, match: match})
}

// Before calls hook before a matching request takes effect, which it then does even if the
// client has gone. The hook may block, and may call the server's methods.
func (s *Server) Before(match Match, hook func(Request)) *Fault {
	return s.inject(&Fault{kind: before, match: match, hook: hook})
}

// After calls hook once a matching request has succeeded, before the client hears of it.
func (s *Server) After(match Match, hook func(Request)) *Fault {
	return s.inject(&Fault{kind: after, match: match, hook: hook})
}

// FailOperation fails the operation that a matching request starts, once it has begun afterSteps
// actions on machines, or at its end if it has fewer.
func (s *Server) FailOperation(match Match, afterSteps int, failure Error) *Fault {
	return s.inject(&Fault{kind: interrupt, match: match, steps: afterSteps, failure: &failure})
}

// Hold keeps the operation that a matching request starts open until Remove or an abort. It stops
// at the same point as with FailOperation.
func (s *Server) Hold(match Match, afterSteps int) *Fault {
	return s.inject(&Fault{kind: interrupt, match: match, steps: afterSteps})
}

// Reached is closed when the fault first strikes.
func (f *Fault) Reached() <-chan struct{} { return f.reached }

// Hits counts the requests or operations that the fault has applied to.
func (f *Fault) Hits() int {
	defer f.server.lock()()
	return f.hits
}

// Remove ends the fault and releases the operations that it stalls.
func (f *Fault) Remove() {
	defer f.server.lock()()
	closeOnce(f.removed)
}

func (s *Server) inject(f *Fault) *Fault {
	defer s.lock()()
	f.server, f.reached, f.removed = s, make(chan struct{}), make(chan struct{})
	s.faults = append(s.faults, f)
	return f
}

// strikes counts a match and reports whether the fault applies to it.
func (f *Fault) strikes(kind faultKind, call Call, pool string) bool {
	m := f.match
	callMatches := m.Call == call || m.Call == "" && call != Token
	spent := m.Times != Always && f.hits >= max(m.Times, 1)
	if f.kind != kind || !callMatches || m.Pool != "" && m.Pool != pool || spent || closed(f.removed) {
		return false
	}
	if f.seen++; f.seen <= m.Skip {
		return false
	}
	f.hits++
	if kind != interrupt {
		closeOnce(f.reached)
	}
	return true
}

func (s *Server) trigger(kind faultKind, call Call, pool string) *Fault {
	for _, f := range s.faults {
		if f.strikes(kind, call, pool) {
			return f
		}
	}
	return nil
}

func (s *Server) runHooks(kind faultKind, entry Request) {
	if kind == after && (entry.Status == 0 || entry.Status >= 400) {
		return
	}
	var hooks []func(Request)
	s.locked(func() {
		for _, f := range s.faults {
			if f.strikes(kind, entry.Call, entry.Pool) {
				hooks = append(hooks, f.hook)
			}
		}
	})
	for _, hook := range hooks {
		hook(entry)
	}
}

func closed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// closeOnce needs the server's mutex.
func closeOnce(c chan struct{}) {
	if !closed(c) {
		close(c)
	}
}
