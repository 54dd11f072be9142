package web_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/web"
)

// The capability is for an agent's list. Here its tool is called directly.
func Example() {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<html><body><h1>Tides</h1></body></html>")
	}))
	fetch, err := web.New(web.Config{Allow: []string{site.Listener.Addr().String()}})
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	kit, err := fetch(ctx, new(agent.Session))
	if err != nil {
		log.Fatal(err)
	}
	page, err := kit.Tools[0].Run(ctx, fmt.Appendf(nil, `{"url": %q}`, site.URL))
	site.Close()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(page)
	// Output: # Tides
}
