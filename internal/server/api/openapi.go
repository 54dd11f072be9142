package api

import (
	_ "embed" // for the description
	"encoding/json"
	"sync"

	"example.com/rostrum/internal/base/document"
)

var (
	//go:embed openapi.yaml
	openAPIPaths string
	//go:embed openapi.components.yaml
	openAPIComponents string
)

// openAPI is kept as YAML, whose anchors say each repeated part once.
var openAPI = sync.OnceValues(func() (json.RawMessage, error) {
	r, root := document.Read("openapi.yaml", []byte(openAPIPaths+openAPIComponents))
	if root == nil {
		return nil, r.Err()
	}
	return r.JSON(root), r.Err()
})

func serveOpenAPI(r request) error { return r.respond(openAPI()) }
