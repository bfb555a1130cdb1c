# An OpenTelemetry Collector pipeline that gives ratewatch what it reads, and no prompt, key or query string.
# Add it beside your own pipelines, on the same receiver. Put no sampler in it: every 429 counts.
# It needs the contrib distribution, 0.146 or later.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 127.0.0.1:4317
      http:
        endpoint: 127.0.0.1:4318

processors:
  filter/ratewatch:
    error_mode: ignore
    trace_conditions:
      # Drops all but HTTP client spans and the spans of calls to models.
      - >-
        span.attributes["gen_ai.request.model"] == nil and span.attributes["openinference.span.kind"] == nil and
        (span.kind != SPAN_KIND_CLIENT or
        (span.attributes["http.response.status_code"] == nil and span.attributes["http.status_code"] == nil))
      # Drops every event.
      - spanevent.name != nil
  transform/ratewatch:
    error_mode: ignore
    trace_statements:
      - keep_keys(resource.attributes, ["service.name"])
      # OpenInference keeps the request's parameters as JSON, with its tools and instructions among them.
      - >-
        merge_maps(span.cache, ParseJSON(span.attributes["llm.invocation_parameters"]), "upsert")
        where span.attributes["llm.invocation_parameters"] != nil
      - >-
        merge_maps(span.cache, ParseJSON(span.attributes["embedding.invocation_parameters"]), "upsert")
        where span.attributes["embedding.invocation_parameters"] != nil
      - set(span.attributes["gen_ai.request.model"], span.cache["model"]) where span.cache["model"] != nil
      - set(span.attributes["gen_ai.request.max_tokens"], span.cache["max_tokens"]) where span.cache["max_tokens"] != nil
      - >-
        set(span.attributes["gen_ai.request.max_tokens"], span.cache["max_completion_tokens"])
        where span.cache["max_completion_tokens"] != nil
      - >-
        set(span.attributes["gen_ai.request.max_tokens"], span.cache["max_output_tokens"])
        where span.cache["max_output_tokens"] != nil
      - >-
        keep_matching_keys(span.attributes,
        "^(http.(response.)?status_code|http.(url|host|target)|url.(full|path)|server.address|net.peer.name|error.type|http.request.(resend_count|header.x.stainless.retry.count)|http.response.header..*|gen_ai.(request.(model|max_tokens)|operation.name|usage..*tokens)|llm.(usage.total_tokens|token_count..*)|(llm|llm.request|embedding).model_name|openinference.span.kind)$$")
      - delete_matching_keys(span.attributes, "^http.response.header..*(cookie|auth(ori|en)|api.?key|secret|signature|location|[-_]token$$)")
      - replace_all_patterns(span.attributes, "value", "^(https?://)(?:[^/?#]*@)?([^?#]*).*", "$$1$$2")
      - replace_all_patterns(span.attributes, "value", "^(/[^?#]*).*", "$$1")
      - set(span.name, "call")
      # A refusal's message says which limit it was. Any other may quote a prompt or a key.
      - >-
        set(span.status.message, "") where not
        IsMatch(span.status.message, "(?i)code: (429|529)|rate.?limit|quota|throttl|credit balance|usage limit")

exporters:
  otlp_http/ratewatch:
    endpoint: http://127.0.0.1:17429

service:
  pipelines:
    traces/ratewatch:
      receivers: [otlp]
      processors: [filter/ratewatch, transform/ratewatch]
      exporters: [otlp_http/ratewatch]
