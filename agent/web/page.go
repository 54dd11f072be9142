package web

import (
	"bytes"
	"context"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
)

// These keep a small page from becoming a huge text, or a long computation.
const (
	maxElements = 50_000
	maxNesting  = 8       // of lists, quotations and emphasis, each of which marks every line in it
	maxSiblings = 256     // which the converter joins in quadratic time
	linkBytes   = 1 << 20 // added by making links absolute
)

// asText decodes a body to UTF-8, and turns HTML into Markdown.
func asText(ctx context.Context, body []byte, contentType string, address *url.URL) (string, error) {
	kind, _, _ := mime.ParseMediaType(contentType)
	sniffed := http.DetectContentType(body)
	if kind == "" {
		kind, _, _ = mime.ParseMediaType(sniffed)
	}
	// Text is served under too many types to list.
	if !strings.HasPrefix(kind, "text/") && !strings.HasPrefix(sniffed, "text/") {
		return "", fmt.Errorf("the page is %.80s, and only text can be read", kind)
	}
	// A guess goes by the first KiB alone, so a body that is UTF-8 throughout is the better evidence.
	if encoding, _, certain := charset.DetermineEncoding(body, contentType); certain || !isUTF8(body) {
		if decoded, err := encoding.NewDecoder().Bytes(body); err == nil {
			body = decoded
		}
	}
	if kind != "text/html" && kind != "application/xhtml+xml" {
		return string(body), nil
	}
	// The libraries can't be interrupted, and the caller must not wait for them past its time.
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = markdown(body, address)
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// isUTF8 allows for a body that was cut in the middle of a character.
func isUTF8(body []byte) bool {
	if len(body) == bodyBytes {
		return len(body)-len(bytes.ToValidUTF8(body, nil)) < utf8.UTFMax
	}
	return utf8.Valid(body)
}

func markdown(body []byte, address *url.URL) (text string, err error) {
	// Nothing above this goroutine would stop a panic from ending the executor.
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the page can't be read as HTML: %v", p)
		}
	}()
	doc, err := html.Parse(bytes.NewReader(body))
	if err != nil {
		return "", fmt.Errorf("the page can't be read as HTML: %w", err)
	}
	p := &pruner{base: address}
	p.prune(doc, 0)
	converted, err := newConverter().ConvertNode(doc)
	text = string(converted)
	if p.title != "" {
		text = "Title: " + p.title + "\n\n" + text
	}
	if p.elements > maxElements {
		text += fmt.Sprintf("\n\n[The page is cut: only its first %d elements were read.]", maxElements)
	}
	return text, err
}

var (
	hideEntities = strings.NewReplacer("&", "&amp;")
	showEntities = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">")
)

// newConverter returns one that escapes nothing, since its Markdown is read and
// never rendered. The base plugin writes < and > as entities in any mode, so that
// is undone, with the page's own ampersands kept out of the way meanwhile.
func newConverter() *converter.Converter {
	c := converter.NewConverter(
		converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin()),
		converter.WithEscapeMode(converter.EscapeModeDisabled),
	)
	c.Register.TextTransformer(func(_ converter.Context, text string) string { return hideEntities.Replace(text) }, converter.PriorityEarly)
	c.Register.TextTransformer(func(_ converter.Context, text string) string { return showEntities.Replace(text) }, converter.PriorityLate)
	return c
}

// pruner readies a document for the converter.
type pruner struct {
	base            *url.URL
	title           string
	elements, added int
}

var skippedElements = []string{"script", "style", "svg", "template"}

func (p *pruner) prune(parent *html.Node, nesting int) {
	for _, n := range slices.Collect(parent.ChildNodes()) {
		if n.Type != html.TextNode {
			p.elements++
		}
		if p.elements > maxElements || n.Type == html.CommentNode || n.Type == html.ElementNode && slices.Contains(skippedElements, n.Data) {
			parent.RemoveChild(n)
			continue
		}
		if n.Type != html.ElementNode {
			continue
		}
		p.resolveLinks(n)
		depth := nesting
		switch n.Data {
		case "title":
			if p.title == "" && n.FirstChild != nil {
				p.title = strings.Join(strings.Fields(n.FirstChild.Data), " ")
			}
		case "ul", "ol", "blockquote":
			depth++
			if depth > maxNesting {
				n.Data = "div"
			}
		case "b", "strong", "i", "em":
			depth++
			if depth > maxNesting {
				n.Data = "span"
			}
		// The converter's own tables are padded to rectangles, whose size a page could choose.
		case "tr":
			n.Data = "div"
		case "td", "th":
			n.Data = "span"
			n.AppendChild(&html.Node{Type: html.TextNode, Data: " | "})
		}
		p.prune(n, depth)
	}
	groupChildren(parent)
}

// groupChildren wraps a long row of siblings in elements that render as nothing.
// A list's items have to stay its children.
func groupChildren(parent *html.Node) {
	children := slices.Collect(parent.ChildNodes())
	if len(children) <= maxSiblings || parent.Data == "ul" || parent.Data == "ol" {
		return
	}
	for row := range slices.Chunk(children, maxSiblings) {
		group := &html.Node{Type: html.ElementNode, Data: "group"}
		for _, n := range row {
			parent.RemoveChild(n)
			group.AppendChild(n)
		}
		parent.AppendChild(group)
	}
}

// resolveLinks makes them fit to fetch, and drops those that hold a file's data.
func (p *pruner) resolveLinks(n *html.Node) {
	for i := range n.Attr {
		attr := &n.Attr[i]
		if attr.Key != "href" && attr.Key != "src" || p.added > linkBytes {
			continue
		}
		target, err := p.base.Parse(strings.TrimSpace(attr.Val))
		if err != nil || target.Scheme == "data" {
			attr.Val = ""
			continue
		}
		if n.Data == "base" {
			p.base = target
		}
		attr.Val = target.String()
		p.added += len(attr.Val)
	}
}
