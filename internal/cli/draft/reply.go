package draft

import (
	"encoding/json"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/rostrum/internal/base/document"
)

// Only a fence at the margin counts: an indented one is part of some prompt.
var fence = regexp.MustCompile("(?ms)^```+\\w*[ \\r]*\\n(.*?)^```+[ \\r]*$")

// extract finds the plan in a reply, and gives it as YAML with a final newline.
func extract(reply string) string {
	for _, block := range fence.FindAllStringSubmatch(reply, -1) {
		if strings.Contains(block[1], "steps") {
			reply = block[1]
			break
		}
	}
	return strings.TrimRight(strings.TrimLeft(asYAML(reply), "\r\n"), " \r\n") + "\n"
}

// asYAML lays JSON out in blocks, unless that would change what it means. YAML
// keeps its layout and comments.
func asYAML(source string) string {
	var root yaml.Node
	if !json.Valid([]byte(source)) || yaml.Unmarshal([]byte(source), &root) != nil {
		return source
	}
	unstyle(&root)
	var out strings.Builder
	enc := yaml.NewEncoder(&out)
	enc.SetIndent(2)
	if enc.Encode(&root) != nil || enc.Close() != nil || string(JSON(out.String())) != string(JSON(source)) {
		return source
	}
	return out.String()
}

func unstyle(n *yaml.Node) {
	n.Style = 0
	for _, child := range n.Content {
		unstyle(child)
	}
}

// JSON gives the value of a plan's text, or nil if that is malformed.
func JSON(source string) json.RawMessage {
	r, root := document.Read("plan", []byte(source))
	if root == nil {
		return nil
	}
	return r.JSON(root)
}
