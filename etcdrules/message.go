package etcdrules

// A Message is the exact text of an etcd error, as a v3 client sees it. The
// zero Message is no error.
type Message string

// Error returns the text.
func (m Message) Error() string { return string(m) }

// The errors with which etcd answers membership requests.
const (
	ErrNotEnoughStarted Message = "etcdserver: re-configuration failed due to not enough started members"
	ErrUnhealthy        Message = "etcdserver: unhealthy cluster"
	ErrNotInSync        Message = "etcdserver: can only promote a learner member which is in sync with leader"
	ErrNotLearner       Message = "etcdserver: can only promote a learner member"
	ErrNotFound         Message = "etcdserver: member not found"
	ErrIDExists         Message = "etcdserver: member ID already exist"
	ErrPeerURLExists    Message = "etcdserver: Peer URLs already exists"
	ErrTooManyLearners  Message = "etcdserver: too many learner members in cluster"
	ErrBadURLs          Message = "etcdserver: given member URLs are invalid"
	ErrOnLearner        Message = "etcdserver: rpc not supported for learner"
	ErrNoLeader         Message = "etcdserver: no leader"
	ErrNotLeader        Message = "etcdserver: not leader"
	ErrBadTransferee    Message = "etcdserver: bad leader transferee"
	ErrTimeout          Message = "etcdserver: request timed out"
)
