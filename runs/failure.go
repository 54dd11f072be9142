package runs

// FailureMark comes where an answer that has begun can't be finished. A Problem follows it,
// as JSON of under MaxFailure bytes, and then the connection is broken. No JSON holds the mark.
const FailureMark = "\x1erostrum-failure:"

// MaxFailure bounds what follows a FailureMark.
const MaxFailure = 16 << 10
