package runs

// Problem is a refusal by the API, as RFC 9457 describes.
type Problem struct {
	Status int    `json:"status"`
	Title  string `json:"title"`
	Detail string `json:"detail"`
	// Faults are those of a bad plan.
	Faults []Fault `json:"faults,omitempty"`
}

func (p *Problem) Error() string { return p.Detail }

// Fault is something wrong at one place in a plan.
type Fault struct {
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}
