package bus

import "example.com/rostrum/runs"

// Workspace says which files an attempt starts with. Commits are named by their
// git ids; Update fetches and stores the bundles that hold them.
type Workspace struct {
	// URL and Ref are the plan's, and empty for a folder that a client bundled.
	URL string `json:"url,omitempty"`
	Ref string `json:"ref,omitempty"`
	// Base is the commit that all of the run's work descends from. For a URL it is
	// empty until the first attempt pins it.
	Base string `json:"base,omitempty"`
	// Own, if set, takes the place of Base: it is the commit of the attempt's last
	// checkpoint, or the one that was rejected, or the one under review.
	Own string `json:"own,omitempty"`
	// Merge is what to merge into that, in order.
	Merge []runs.Head `json:"merge,omitempty"`
	// Since is the commit that the step's own work began from, if that is known.
	Since string `json:"since,omitempty"`
	// Discard says that the attempt's changes are dropped, as a review's are.
	Discard bool `json:"discard,omitempty"`
}
