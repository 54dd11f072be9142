//go:build interop

package modelwire_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
)

// chatTemplate shows calls as JSON between tags, a form that llama.cpp learns
// from the template and then parses in what the model says.
const chatTemplate = `{%- for tool in tools or [] %}<|im_start|>tool_definition
{{ tool | tojson }}<|im_end|>
{% endfor %}
{%- for message in messages %}<|im_start|>{{ message.role }}
{% if message.content %}{{ message.content }}{% endif %}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}`

// reciter returns a GGUF file of an untrained Llama model that says pieces, one
// token each, whatever it is asked. They must differ from each other.
//
// Its one layer is all zeros, so each token alone decides the next: a token's
// embedding is a unit vector for how many pieces have been said, and the output
// matrix maps that vector to the piece that follows.
func reciter(pieces ...string) []byte {
	const (
		width, endOfText              = 64, 2
		normal, unknown, control, raw = 1, 2, 3, 6
	)
	tokens, kinds := []string{"<unk>", "<s>", "</s>"}, []uint32{unknown, control, control}
	for b := range 256 {
		tokens, kinds = append(tokens, fmt.Sprintf("<0x%02X>", b)), append(kinds, raw)
	}
	// The tokenizer writes a space as this block character.
	tokens, kinds = append(tokens, "▁"), append(kinds, normal)
	first := len(tokens)
	for _, piece := range pieces {
		tokens, kinds = append(tokens, strings.ReplaceAll(piece, " ", "▁")), append(kinds, normal)
	}

	var g gguf
	g.text("general.architecture", "llama")
	g.number("llama.context_length", 4096)
	g.number("llama.embedding_length", width)
	g.number("llama.feed_forward_length", width)
	g.number("llama.block_count", 1)
	g.number("llama.attention.head_count", 1)
	g.key("llama.attention.layer_norm_rms_epsilon", ggufFloat).u32(math.Float32bits(1e-6))
	g.text("tokenizer.ggml.model", "llama")
	g.text("tokenizer.chat_template", chatTemplate)
	g.list("tokenizer.ggml.tokens", ggufString, len(tokens), func(b *buffer, i int) { b.text(tokens[i]) })
	g.list("tokenizer.ggml.token_type", ggufInt, len(tokens), func(b *buffer, i int) { b.u32(kinds[i]) })
	g.list("tokenizer.ggml.scores", ggufFloat, len(tokens), func(b *buffer, _ int) { b.u32(0) })

	embedding, output := make([]float32, len(tokens)*width), make([]float32, len(tokens)*width)
	for token := range first {
		embedding[token*width] = 1
	}
	for i := range pieces {
		output[(first+i)*width+i] = 20
		embedding[(first+i)*width+i+1] = 1
	}
	output[endOfText*width+len(pieces)] = 20
	g.tensor("token_embd", embedding, width, len(tokens))
	g.tensor("output", output, width, len(tokens))
	ones := make([]float32, width)
	for i := range ones {
		ones[i] = 1
	}
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		g.tensor(name, ones, width)
	}
	for _, name := range []string{"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"} {
		g.tensor("blk.0."+name, make([]float32, width*width), width, width)
	}
	return g.bytes()
}

// The types of value in a GGUF file's metadata.
const (
	ggufUint   = 4
	ggufInt    = 5
	ggufFloat  = 6
	ggufString = 8
	ggufList   = 9
)

// gguf writes version 3 of the format, with tensors of 32-bit floats.
type gguf struct {
	keys, tensors         int
	metadata, index, data buffer
}

func (g *gguf) key(name string, kind uint32) *buffer {
	g.keys++
	g.metadata.text(name)
	g.metadata.u32(kind)
	return &g.metadata
}

func (g *gguf) text(name, value string)          { g.key(name, ggufString).text(value) }
func (g *gguf) number(name string, value uint32) { g.key(name, ggufUint).u32(value) }

func (g *gguf) list(name string, kind uint32, n int, write func(*buffer, int)) {
	b := g.key(name, ggufList)
	b.u32(kind)
	b.u64(n)
	for i := range n {
		write(b, i)
	}
}

func (g *gguf) tensor(name string, values []float32, shape ...int) {
	g.tensors++
	g.index.text(name + ".weight")
	g.index.u32(uint32(len(shape)))
	for _, n := range shape {
		g.index.u64(n)
	}
	g.index.u32(0) // the type of 32-bit floats
	g.index.u64(len(g.data))
	for _, v := range values {
		g.data.u32(math.Float32bits(v))
	}
	g.data.align()
}

func (g *gguf) bytes() []byte {
	file := buffer("GGUF")
	file.u32(3)
	file.u64(g.tensors)
	file.u64(g.keys)
	file = append(append(file, g.metadata...), g.index...)
	file.align()
	return append(file, g.data...)
}

type buffer []byte

func (b *buffer) u32(n uint32) { *b = binary.LittleEndian.AppendUint32(*b, n) }
func (b *buffer) u64(n int)    { *b = binary.LittleEndian.AppendUint64(*b, uint64(n)) }
func (b *buffer) align()       { *b = append(*b, make([]byte, -len(*b)&31)...) }

func (b *buffer) text(s string) {
	b.u64(len(s))
	*b = append(*b, s...)
}
