package plan

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
)

// blobs makes every large piece a blob, and counts what is read.
type blobs struct {
	data  map[string]json.RawMessage
	items []*ledger.Value
	reads int
}

func (b *blobs) store() Store {
	return Store{
		Memo:  &Memo{},
		Blob:  func(v *ledger.Value) json.RawMessage { b.reads++; return b.data[v.SHA256] },
		Items: func(string) []*ledger.Value { return b.items },
	}
}

func (b *blobs) put(piece *Value, blob *ledger.Value) *ledger.Value {
	if blob != nil {
		return blob
	}
	if piece.Size() < MinShared {
		return &ledger.Value{JSON: piece.JSON()}
	}
	if b.data == nil {
		b.data = map[string]json.RawMessage{}
	}
	b.data[piece.Digest(nil)] = piece.JSON()
	return &ledger.Value{SHA256: piece.Digest(nil), Size: piece.Size()}
}

// record takes a value through a line and back.
func (b *blobs) record(t *testing.T, v *Value, form Form) (recorded *ledger.Value) {
	t.Helper()
	prepared, err := v.Prepare(nil, form)
	expect.NoError(t, err)
	expect.NoError(t, json.Unmarshal(jsonv.Must(prepared.Record(b.put)), &recorded))
	return recorded
}

// list is the output of a for_each step whose items all gave one string.
func (b *blobs) list(count, size int) *ledger.Value {
	item := b.put(NewValue(jsonv.Must(strings.Repeat("x", size))), nil)
	list := &ledger.Value{ItemsOf: "each", Size: 1}
	for range count {
		b.items, list.Size = append(b.items, item), list.Size+item.Len()+1
	}
	return list
}

func inputTemplate(t *testing.T, input string) *Template {
	t.Helper()
	p, err := Parse("plan", []byte(`{"inputs": {"text": {}, "doc": {}, "docs": {}}, "steps": [{"id": "each", "role": "w", "for_each": [1]},
		{"id": "a", "role": "w", "for_each": "${{ inputs.docs }}", "input": `+input+`}]}`))
	expect.NoError(t, err)
	return p.Steps[1].Input
}

func sharingScope() Scope {
	text := strings.Repeat("é<\"\n\u2028{x}\\", 10_000)
	doc := fmt.Sprintf(`{"z":1.50,"a":["\u0041%s",null]}`, strings.Repeat("y", 100_000))
	inputs := fmt.Sprintf(`{"text":%s,"doc":%s,"docs":[%[2]s,%[1]s]}`, jsonv.Must(text), doc)
	return Scope{Inputs: NewValue([]byte(inputs)), Memo: &Memo{}, Item: NewValue([]byte("0"))}
}

var sharingTemplates = []string{
	`{"t": "${{ inputs.text }}", "n": "${{ item }}"}`,
	`{"z": {"y": [1, "${{ inputs.doc }}", {"n": "${{ index }}", "b": null}], "é\u2028": "${{ inputs.text }}"}, "$${{ k }}": []}`,
	`{"t": "Item ${{ item }} of \"${{ inputs.text }}\" and ${{ inputs.doc }}."}`,
	`{"t": "${{ inputs.docs[item % 2] }}", "u": "${{ inputs.text + '!' }}", "n": "${{ item }}"}`,
	`"${{ {'t': inputs.text, 'in': {'d': inputs.doc, 'n': item}} }}"`,
	`{"l": "${{ [1, 2].map(i, {'t': inputs.text, 'n': i + item}) }}"}`,
	`{"t": "` + strings.Repeat("literal ", 10_000) + `", "u": "` + strings.Repeat("prose ", 10_000) + `${{ item }}"}`,
}

func TestAValueInPartsHasTheBytesOfTheWhole(t *testing.T) {
	for _, source := range sharingTemplates {
		template, scope, b := inputTemplate(t, source), sharingScope(), &blobs{}
		want, err := template.JSON(scope)
		expect.NoError(t, err)
		v, err := template.Value(scope)
		expect.NoError(t, err)
		sorted, err := v.canonical(nil)
		expect.NoError(t, err)
		recorded := b.record(t, v, Shared)
		if !recorded.InParts() || recorded.Size != len(want) || v.Digest(nil) != ledger.Digest(want) {
			t.Errorf("%.80s: it stands as %.200s, for %d bytes", source, jsonv.Must(recorded), len(want))
		}
		opened := b.store().Open(nil, recorded)
		decoded, err := appendCEL(nil, nil, (&activation{scope: &scope}).cel(opened), 0)
		expect.NoError(t, err)
		for name, pair := range map[string][2]json.RawMessage{
			"evaluated": {v.JSON(), want},
			"loaded":    {b.store().Load(recorded), want},
			"opened":    {opened.JSON(), want},
			"whole":     {b.store().Load(b.record(t, v, Whole)), want},
			"sorted":    {sorted.JSON(), must(canonical(want))},
			"decoded":   {decoded, must(appendCEL(nil, nil, NewValue(want).cel(nil), 0))},
		} {
			if string(pair[0]) != string(pair[1]) {
				t.Errorf("%.80s, %s: got %.100s, want %.100s", source, name, pair[0], pair[1])
			}
		}
	}
}

func TestWhatItemsShareIsWorkedOnOnce(t *testing.T) {
	schema := &Schema{source: []byte(`{"type":"object","properties":{"t":{},"z":{"type":"object","required":["y"]}},"additionalProperties":true}`)}
	for _, source := range sharingTemplates {
		template, scope, b := inputTemplate(t, source), sharingScope(), &blobs{}
		var spent, stored int
		for i := range 6 {
			scope.Item, scope.Index, stored = NewValue(jsonv.Must(i)), i, len(b.data)
			spent, _ = cost.Try(1e9, func(m *cost.Meter) {
				scope.Meter = m
				v := must(must(template.Value(scope)).canonical(m))
				expect.NoError(t, schema.CheckValue(m, v))
				must(v.Prepare(m, Shared)).Record(b.put)
			})
		}
		if most := cost.Copy(100_000); spent > most || len(b.data) > stored {
			t.Errorf("%.80s: a later item cost %d, and added %d blobs; one copy would cost %d", source, spent, len(b.data)-stored, most)
		}
	}
}

func TestAValueInPartsFitsASchemaJustIfTheWholeDoes(t *testing.T) {
	v := must(inputTemplate(t, `{"n": "${{ item }}", "l": [1, "a ${{ inputs.text }}"], "d": "${{ inputs.doc }}"}`).Value(sharingScope()))
	for _, source := range []string{
		`true`, `false`, `{}`, `{"type":"array"}`, `{"required":["n","x"]}`, `{"maxProperties":2}`, `{"properties":{"n":{"minimum":1}}}`,
		`{"properties":{"n":true,"l":true},"additionalProperties":false}`, `{"properties":{"n":{},"l":{},"d":{}},"additionalProperties":false}`,
		`{"properties":{"l":{"items":{"type":"integer"}}}}`, `{"properties":{"l":{"items":{"type":["integer","string"]},"minItems":2}}}`,
		`{"properties":{"l":{"items":{"maxLength":10}}}}`, `{"properties":{"l":{"prefixItems":[true],"items":{"type":"string"}}}}`,
		`{"properties":{"d":{"properties":{"z":{"type":"string"}}}}}`, `{"properties":{"d":{"$ref":"#/properties/n"},"n":{"type":"integer"}}}`,
	} {
		s := &Schema{source: []byte(source)}
		if got, want := s.CheckValue(nil, v), s.Check(v.JSON()); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s: got %v, want %v", source, got, want)
		}
	}
}

func TestAValueInPartsMeetsTheLimitsOfTheWhole(t *testing.T) {
	scope := sharingScope()
	deep := strings.Repeat("[", jsonv.MaxDepth-1) + `"` + strings.Repeat("x", MinShared) + `"` + strings.Repeat("]", jsonv.MaxDepth-1)
	scope.Inputs = NewValue([]byte(`{"doc":` + deep + `,"text":"` + strings.Repeat("x", 1<<20) + `"}`))
	for source, want := range map[string]string{
		`[["${{ inputs.doc }}"]]`:                            "nested deeper",
		`"${{ [[inputs.doc]] }}"`:                            "nested deeper",
		`"` + strings.Repeat("${{ inputs.text }}", 65) + `"`: "limit of 64 MiB",
	} {
		if _, err := inputTemplate(t, source).Value(scope); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %s", source, err, want)
		}
	}
}

func TestAnExpressionReadsOnlyTheItemsThatItTakes(t *testing.T) {
	for _, count := range []int{10, 300} {
		for source, want := range map[string]struct {
			json  string
			reads int
		}{
			`size(steps.each.output)`:                             {fmt.Sprint(count), 0},
			`has(steps.each.output) && steps.each.output != null`: {"true", 0},
			`size(steps.each.output[3])`:                          {"1048576", 1},
			`steps.each.output.slice(1, 3).map(x, size(x))`:       {"[1048576,1048576]", 1},
		} {
			b, scope := &blobs{}, sharingScope()
			list := b.store().Open(nil, b.list(count, 1<<20))
			scope.Output = func(string) (*Value, error) { return list, nil }
			got, err := inputTemplate(t, `"${{ `+source+` }}"`).JSON(scope)
			if string(got) != want.json || b.reads != want.reads {
				t.Errorf("%s of %d items: got %.40s (%v) after %d reads, want %v", source, count, got, err, b.reads, want)
			}
		}
	}
}

func TestAnOversizedListCanBeNamedButNotGiven(t *testing.T) {
	b, scope := &blobs{}, sharingScope()
	list := b.store().Open(nil, b.list(300, 1<<20))
	scope.Output = func(string) (*Value, error) { return list, nil }
	whole := []string{`"${{ steps.each.output }}"`, `{"all": ["${{ steps.each.output }}"]}`, `"${{ {'all': item == 0 ? steps.each.output : []} }}"`}
	for _, source := range append(whole, `"All: ${{ steps.each.output }}"`, `"${{ steps.each.output.all(x, x != null) }}"`) {
		if _, err := inputTemplate(t, source).JSON(scope); err == nil || !strings.Contains(err.Error(), "${{ steps.each.output[0] }}") {
			t.Errorf("%s: got %v, want advice", source, err)
		}
	}
	b.reads = 0
	for _, source := range whole {
		v := must(inputTemplate(t, source).Value(scope))
		if named := jsonv.Must(b.record(t, v, Plain)); !strings.Contains(string(named), `"items_of":"each"`) {
			t.Errorf("%s stands as %.200s", source, named)
		}
		portable := b.record(t, v, Portable)
		if text := jsonv.Must(portable); strings.Contains(string(text), "items_of") || b.store().Open(nil, portable).TooLarge() == nil {
			t.Errorf("%s is handed on as %.200s", source, text)
		}
	}
	if b.reads > 0 {
		t.Errorf("naming the list read %d blobs", b.reads)
	}
}

func TestAnExpressionGivesTheSameForPartsAsForTheWhole(t *testing.T) {
	b, long := &blobs{}, strings.Repeat("x", MinShared)
	list := &ledger.Value{ItemsOf: "each", Size: 1}
	for _, item := range []string{`{"n":2,"t":"` + long + `"}`, `{"n":1.50,"t":"b"}`, `{"n":3,"t":"a"}`} {
		b.items, list.Size = append(b.items, b.put(NewValue([]byte(item)), nil)), list.Size+len(item)+1
	}
	scope := sharingScope()
	inputs := must(inputTemplate(t, `{"text": "a ${{ inputs.text }}", "docs": ["${{ inputs.text }}", "b", "a"], "doc": {"k": "${{ inputs.doc }}", "n": 2}}`).Value(scope))
	inParts, whole := scope, scope
	inParts.Inputs, whole.Inputs = b.store().Open(nil, b.record(t, inputs, Shared)), NewValue(inputs.JSON())
	inParts.Output = func(string) (*Value, error) { return b.store().Open(nil, list), nil }
	whole.Output = func(string) (*Value, error) { return NewValue(b.store().Load(list)), nil }
	for source := range strings.Lines(`L
		L[1].n * 2
		L[3]
		L[0].nothing
		L + L
		(L + [1]).slice(2, 4)
		L.reverse()
		L.slice(1, 3)
		L.sortBy(x, x.n).map(x, x.n)
		L.filter(x, x.n > 1.6).size()
		L.exists(x, x.t == 'a')
		L[2] in L && !(1 in L)
		L == L && L != L.reverse() && L != []
		L.distinct()
		[L, L].flatten()
		'%s'.format([L])
		type(L) == list && type(dyn(inputs.doc)) == map
		steps.each
		inputs
		inputs.doc.map(k, k)
		has(inputs.doc.k.a) && !has(inputs.doc.q) && 'n' in inputs.doc && size(inputs.doc) == 2
		inputs.doc == {'n': 2.0, 'k': inputs.doc.k}
		inputs.doc['q']
		inputs.doc.n + size(inputs.text)
		inputs.docs.sort()
		inputs.docs.join(',')
		'a' in inputs.docs
		inputs.docs.first
		inputs.text.first
		inputs.text.startsWith('a é')`) {
		source = strings.ReplaceAll(strings.TrimSpace(source), "L", "steps.each.output")
		template := inputTemplate(t, `"${{ `+source+` }}"`)
		want, wantErr := template.JSON(whole)
		got, err := template.JSON(inParts)
		v, valueErr := template.Value(inParts)
		if string(got) != string(want) || fmt.Sprint(err, valueErr) != fmt.Sprint(wantErr, wantErr) || err == nil && string(v.JSON()) != string(want) {
			t.Errorf("%s: got %.80s (%v, %v), want %.80s (%v)", source, got, err, valueErr, want, wantErr)
		}
	}
}
