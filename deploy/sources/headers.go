// Go's otelhttp records no response headers. Copy this file into your program, and put its transport inside otelhttp's:
//
//	client := &http.Client{Transport: otelhttp.NewTransport(RateLimitHeaders{http.DefaultTransport})}
package main

import (
	"net/http"
	"regexp"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

var recordedHeader = regexp.MustCompile(`limit|^(retry-after|openai-|anthropic-|ratewatch-)|^(date|age|x-amzn-errortype)$`)

// RateLimitHeaders adds the response headers that ratewatch reads to the request's span.
type RateLimitHeaders struct{ Next http.RoundTripper }

func (t RateLimitHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.Next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	span := trace.SpanFromContext(request.Context())
	for name, values := range response.Header {
		if name = strings.ToLower(name); recordedHeader.MatchString(name) {
			span.SetAttributes(attribute.StringSlice("http.response.header."+name, values))
		}
	}
	return response, nil
}
