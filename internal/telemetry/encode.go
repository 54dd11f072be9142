package telemetry

import (
	"encoding/base64"
	"encoding/hex"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	resource "go.opentelemetry.io/proto/slim/otlp/resource/v1"
	otlp "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// encode returns the body of an export request, for spans of one provider. It
// leaves out events and links, which Rostrum's spans don't have.
func encode(spans []sdk.ReadOnlySpan, asJSON bool) ([]byte, error) {
	id := func(raw []byte) []byte {
		if asJSON {
			// OTLP wants hex where protojson writes base64, so give it the bytes whose base64 that is.
			raw, _ = base64.StdEncoding.DecodeString(hex.EncodeToString(raw))
		}
		return raw
	}
	all := new(otlp.ResourceSpans)
	scopes := map[string]*otlp.ScopeSpans{}
	for _, s := range spans {
		if all.Resource == nil {
			all.Resource = &resource.Resource{Attributes: keyValues(s.Resource().Attributes())}
		}
		name := s.InstrumentationScope().Name
		if scopes[name] == nil {
			scopes[name] = &otlp.ScopeSpans{Scope: &common.InstrumentationScope{Name: name}}
			all.ScopeSpans = append(all.ScopeSpans, scopes[name])
		}
		traceID, spanID := s.SpanContext().TraceID(), s.SpanContext().SpanID()
		span := &otlp.Span{
			TraceId: id(traceID[:]), SpanId: id(spanID[:]), Name: validUTF8(s.Name()), Kind: otlp.Span_SpanKind(s.SpanKind()),
			StartTimeUnixNano: uint64(s.StartTime().UnixNano()), EndTimeUnixNano: uint64(s.EndTime().UnixNano()),
			Attributes: keyValues(s.Attributes()), DroppedAttributesCount: uint32(s.DroppedAttributes()),
		}
		if parent := s.Parent().SpanID(); parent.IsValid() {
			span.ParentSpanId = id(parent[:])
		}
		if s.Status().Code == codes.Error {
			span.Status = &otlp.Status{Code: otlp.Status_STATUS_CODE_ERROR, Message: validUTF8(s.Status().Description)}
		}
		scopes[name].Spans = append(scopes[name].Spans, span)
	}
	// On the wire, this is the same as an ExportTraceServiceRequest.
	request := &otlp.TracesData{ResourceSpans: []*otlp.ResourceSpans{all}}
	if asJSON {
		return protojson.MarshalOptions{UseEnumNumbers: true}.Marshal(request)
	}
	return proto.Marshal(request)
}

// validUTF8 replaces bad bytes, as one would make the whole batch fail to encode.
func validUTF8(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func keyValues(attributes []attribute.KeyValue) []*common.KeyValue {
	list := make([]*common.KeyValue, len(attributes))
	for i, a := range attributes {
		list[i] = &common.KeyValue{Key: validUTF8(string(a.Key)), Value: anyValue(a.Value)}
	}
	return list
}

func anyValue(v attribute.Value) *common.AnyValue {
	switch v.Type() {
	case attribute.BOOL:
		return &common.AnyValue{Value: &common.AnyValue_BoolValue{BoolValue: v.AsBool()}}
	case attribute.INT64:
		return &common.AnyValue{Value: &common.AnyValue_IntValue{IntValue: v.AsInt64()}}
	case attribute.FLOAT64:
		return &common.AnyValue{Value: &common.AnyValue_DoubleValue{DoubleValue: v.AsFloat64()}}
	case attribute.STRINGSLICE:
		array := new(common.ArrayValue)
		for _, s := range v.AsStringSlice() {
			array.Values = append(array.Values, anyValue(attribute.StringValue(s)))
		}
		return &common.AnyValue{Value: &common.AnyValue_ArrayValue{ArrayValue: array}}
	}
	return &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: validUTF8(v.Emit())}}
}
