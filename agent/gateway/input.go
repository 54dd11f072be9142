package gateway

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/internal/media"
	"example.com/rostrum/agent/internal/modelwire"
	"example.com/rostrum/internal/base/jsonv"
)

// definedToolTokens is above what Anthropic lists for any tool whose definition is its own, such as computer use.
const definedToolTokens = 2500

// input is what a request gives the model to read, in whichever API. It is found by the
// shapes that they share, and what is not known counts as text, so new fields are counted too.
type input struct {
	// request has the same text and files, for the agent's estimate.
	request    agent.Request
	references []reference
	// unseen are tokens that request doesn't show, and notText the bytes of the body that are not read as text.
	unseen, notText int
	// audio and hourCache say that it has sound, and a mark for the dearer cache.
	audio, hourCache bool

	text    strings.Builder
	message agent.Message
}

// settings are fields that no model reads.
var settings = []string{
	"model", "stream", "stream_options", "store", "include", "metadata", "user", "temperature", "top_p", "seed", "n",
	"max_tokens", "max_completion_tokens", "max_output_tokens", "prompt_cache_key", "safety_identifier", "encoding_format",
}

func readInput(body modelwire.Fields, api api) *input {
	in := new(input)
	var instructions strings.Builder
	for _, name := range slices.Sorted(maps.Keys(body)) {
		raw := body[name]
		switch {
		case !modelwire.Present(raw), slices.Contains(settings, name):
		case name == "tools", name == "functions":
			for _, tool := range list(raw) {
				in.addTool(tool, api)
			}
		case name == "response_format", name == "text", name == "output_config", name == "output_format":
			in.request.Schema = append(in.request.Schema, raw...)
		case name == "previous_response_id", name == "conversation", name == "prompt" && api.keepsContent:
			in.references = append(in.references, reference{field: name, id: jsonv.Text(raw), whole: true})
		case name == "messages", name == "input":
			in.addMessages(raw, api)
		default:
			in.walk(name, decode(raw))
			instructions.WriteString(in.text.String())
			in.text.Reset()
		}
	}
	in.request.Instructions = instructions.String()
	return in
}

func decode(raw json.RawMessage) (value any) {
	_ = json.Unmarshal(raw, &value) // it has been read once
	return value
}

func (in *input) addTool(raw json.RawMessage, api api) {
	in.request.Tools = append(in.request.Tools, agent.Tool{Schema: raw})
	tool := object(raw)
	if kind := tool.Text("type"); kind != "" && kind != "custom" && kind != "function" {
		in.unseen += definedToolTokens
	}
	in.hourCache = in.hourCache || api.anthropic && object(tool["cache_control"]).Text("ttl") == "1h"
}

func (in *input) addMessages(raw json.RawMessage, api api) {
	value := decode(raw)
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		// Embeddings take tokens too: a list of them, or a list of such lists.
		if _, isToken := item.(float64); isToken {
			in.unseen, in.notText = in.unseen+1, len(raw)
			continue
		}
		if tokens, ok := item.([]any); ok && api.limitFields == nil {
			in.unseen, in.notText = in.unseen+len(tokens), len(raw)
			continue
		}
		fields, _ := item.(map[string]any)
		if api.keepsContent {
			in.noteReference(fields)
		}
		in.walk("", item)
		in.message.Text, in.message.FromModel = in.text.String(), fields["role"] == "assistant"
		in.request.Messages, in.message = append(in.request.Messages, in.message), agent.Message{}
		in.text.Reset()
	}
}

// noteReference looks at an item of Responses. An item_reference may leave out its type.
func (in *input) noteReference(item map[string]any) {
	id, _ := item["id"].(string)
	switch kind := item["type"]; {
	case id == "":
	case kind == "item_reference", kind == nil && item["role"] == nil:
		in.references = append(in.references, reference{field: "item_reference", id: id})
	case kind == "reasoning":
		encrypted, _ := item["encrypted_content"].(string)
		in.references = append(in.references, reference{field: "a reasoning item's id", id: id, carried: encrypted != ""})
	}
}

// walk adds a field's name and value to the message.
func (in *input) walk(name string, value any) {
	in.addText(name)
	switch value := value.(type) {
	case string:
		in.addString(name, value)
	case []any:
		for _, entry := range value {
			in.walk("", entry)
		}
	case map[string]any:
		if in.addFile(value) {
			return
		}
		in.hourCache = in.hourCache || name == "cache_control" && value["ttl"] == "1h"
		for _, inner := range slices.Sorted(maps.Keys(value)) {
			if inner == "data" && value["type"] == "redacted_thinking" {
				in.walk("signature", value[inner])
			} else if value[inner] != nil {
				in.walk(inner, value[inner])
			}
		}
	default:
		in.addText(string(jsonv.Must(value)))
	}
}

func (in *input) addText(text string) {
	if text != "" {
		in.text.WriteString(text)
		in.text.WriteByte('\n')
	}
}

func (in *input) addString(name, value string) {
	if name == "encrypted_content" || name == "signature" {
		in.message.Native = append(in.message.Native, jsonv.Must(value)...)
	} else {
		in.addText(value)
	}
}

// addFile takes a part that is a file, however it is given, and reports whether it was one.
func (in *input) addFile(part map[string]any) bool {
	kind, _ := part["type"].(string)
	picture := slices.Contains([]string{"image", "image_url", "input_image", "computer_screenshot"}, kind)
	if !picture && !slices.Contains([]string{"document", "file", "input_file", "input_audio", "audio_url", "video_url", "input_video"}, kind) {
		return false
	}
	field, given := source(part)
	if field == "" || kind == "document" && sourceField(part, "type") == "text" {
		return false // its text is in the request, or it is only like a file
	}
	in.audio, in.notText = in.audio || strings.Contains(kind, "audio"), in.notText+len(given)
	_, encoded, _ := strings.Cut(given, ";base64,")
	data, _ := base64.StdEncoding.DecodeString(cmp.Or(encoded, given)) // an address or an id is no file
	// Even a file that an agent wouldn't send has its measures.
	info, _ := media.Inspect(data)
	file := agent.File{Type: info.Type, Width: info.Width, Height: info.Height, Pages: info.Pages}
	switch {
	case info.Width > 0, info.Pages > 0:
	case picture:
		file = agent.File{Width: 4096, Height: 4096}
	default:
		in.references = append(in.references, reference{field: "the " + field + " of a part of type " + kind})
		return true
	}
	in.message.Results = append(in.message.Results, agent.ToolResult{Files: []agent.File{file}})
	return true
}

// source finds the field of a part, or of an object in it, that has its file's data, address or id.
func source(part map[string]any) (field, value string) {
	for _, field := range []string{"data", "file_data", "url", "image_url", "file_url", "file_id"} {
		if value := cmp.Or(stringAt(part, field), sourceField(part, field)); value != "" {
			return field, value
		}
	}
	return "", ""
}

// sourceField is a field of the object that describes a part's file.
func sourceField(part map[string]any, field string) string {
	kind, _ := part["type"].(string)
	inner, ok := part["source"].(map[string]any)
	if !ok {
		inner, _ = part[kind].(map[string]any)
	}
	return stringAt(inner, field)
}

func stringAt(fields map[string]any, name string) string {
	text, _ := fields[name].(string)
	return text
}
