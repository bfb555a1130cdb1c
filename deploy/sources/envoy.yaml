# Put this in the HttpConnectionManager of the listener that proxies to providers.
# Start Envoy with --file-flush-interval-msec 200. By default it holds its log for 10 s, which is most of a warning.
# Envoy cannot log headers by pattern. For a header that is not here, add a line.
access_log:
  - name: envoy.access_loggers.file
    typed_config:
      "@type": type.googleapis.com/envoy.extensions.access_loggers.file.v3.FileAccessLog
      path: /var/log/envoy/ratewatch.log
      log_format:
        omit_empty_values: true
        json_format:
          start_time: "%START_TIME%"
          response_code: "%RESPONSE_CODE%"
          # Tells the provider's 503 from Envoy's own.
          response_code_details: "%RESPONSE_CODE_DETAILS%"
          response_duration: "%RESPONSE_DURATION%"
          authority: "%REQ(:AUTHORITY)%"
          # Needs Envoy 1.34. Before that, leave it out: %REQ(:PATH)% would log the query.
          path: "%PATH(NQ:PATH)%"
          model: "%REQ(RATEWATCH-MODEL)%"
          client: "%REQ(RATEWATCH-CLIENT)%"
          retry_count: "%REQ(X-STAINLESS-RETRY-COUNT)%"
          date: "%RESP(DATE)%"
          age: "%RESP(AGE)%"
          ratewatch-counted: "%RESP(RATEWATCH-COUNTED)%"
          ratewatch-error: "%RESP(RATEWATCH-ERROR)%"
          x-amzn-errortype: "%RESP(X-AMZN-ERRORTYPE)%"
          retry-after: "%RESP(RETRY-AFTER)%"
          retry-after-ms: "%RESP(RETRY-AFTER-MS)%"
          openai-organization: "%RESP(OPENAI-ORGANIZATION)%"
          openai-project: "%RESP(OPENAI-PROJECT)%"
          anthropic-organization-id: "%RESP(ANTHROPIC-ORGANIZATION-ID)%"
          anthropic-workspace-id: "%RESP(ANTHROPIC-WORKSPACE-ID)%"
          x-ratelimit-limit-requests: "%RESP(X-RATELIMIT-LIMIT-REQUESTS)%"
          x-ratelimit-remaining-requests: "%RESP(X-RATELIMIT-REMAINING-REQUESTS)%"
          x-ratelimit-reset-requests: "%RESP(X-RATELIMIT-RESET-REQUESTS)%"
          x-ratelimit-limit-tokens: "%RESP(X-RATELIMIT-LIMIT-TOKENS)%"
          x-ratelimit-remaining-tokens: "%RESP(X-RATELIMIT-REMAINING-TOKENS)%"
          x-ratelimit-reset-tokens: "%RESP(X-RATELIMIT-RESET-TOKENS)%"
          x-ratelimit-limit-project-tokens: "%RESP(X-RATELIMIT-LIMIT-PROJECT-TOKENS)%"
          x-ratelimit-remaining-project-tokens: "%RESP(X-RATELIMIT-REMAINING-PROJECT-TOKENS)%"
          x-ratelimit-reset-project-tokens: "%RESP(X-RATELIMIT-RESET-PROJECT-TOKENS)%"
          x-ratelimit-renewalperiod-requests: "%RESP(X-RATELIMIT-RENEWALPERIOD-REQUESTS)%"
          x-ratelimit-renewalperiod-tokens: "%RESP(X-RATELIMIT-RENEWALPERIOD-TOKENS)%"
          anthropic-ratelimit-requests-limit: "%RESP(ANTHROPIC-RATELIMIT-REQUESTS-LIMIT)%"
          anthropic-ratelimit-requests-remaining: "%RESP(ANTHROPIC-RATELIMIT-REQUESTS-REMAINING)%"
          anthropic-ratelimit-requests-reset: "%RESP(ANTHROPIC-RATELIMIT-REQUESTS-RESET)%"
          anthropic-ratelimit-tokens-limit: "%RESP(ANTHROPIC-RATELIMIT-TOKENS-LIMIT)%"
          anthropic-ratelimit-tokens-remaining: "%RESP(ANTHROPIC-RATELIMIT-TOKENS-REMAINING)%"
          anthropic-ratelimit-tokens-reset: "%RESP(ANTHROPIC-RATELIMIT-TOKENS-RESET)%"
          anthropic-ratelimit-input-tokens-limit: "%RESP(ANTHROPIC-RATELIMIT-INPUT-TOKENS-LIMIT)%"
          anthropic-ratelimit-input-tokens-remaining: "%RESP(ANTHROPIC-RATELIMIT-INPUT-TOKENS-REMAINING)%"
          anthropic-ratelimit-input-tokens-reset: "%RESP(ANTHROPIC-RATELIMIT-INPUT-TOKENS-RESET)%"
          anthropic-ratelimit-output-tokens-limit: "%RESP(ANTHROPIC-RATELIMIT-OUTPUT-TOKENS-LIMIT)%"
          anthropic-ratelimit-output-tokens-remaining: "%RESP(ANTHROPIC-RATELIMIT-OUTPUT-TOKENS-REMAINING)%"
          anthropic-ratelimit-output-tokens-reset: "%RESP(ANTHROPIC-RATELIMIT-OUTPUT-TOKENS-RESET)%"
          x-ratelimit-limit: "%RESP(X-RATELIMIT-LIMIT)%"
          x-ratelimit-remaining: "%RESP(X-RATELIMIT-REMAINING)%"
          x-ratelimit-reset: "%RESP(X-RATELIMIT-RESET)%"
          x-ratelimit-used: "%RESP(X-RATELIMIT-USED)%"
          x-ratelimit-resource: "%RESP(X-RATELIMIT-RESOURCE)%"
          x-rate-limit-limit: "%RESP(X-RATE-LIMIT-LIMIT)%"
          x-rate-limit-remaining: "%RESP(X-RATE-LIMIT-REMAINING)%"
          x-rate-limit-reset: "%RESP(X-RATE-LIMIT-RESET)%"
          ratelimit: "%RESP(RATELIMIT)%"
          ratelimit-policy: "%RESP(RATELIMIT-POLICY)%"
          ratelimit-limit: "%RESP(RATELIMIT-LIMIT)%"
          ratelimit-remaining: "%RESP(RATELIMIT-REMAINING)%"
          ratelimit-reset: "%RESP(RATELIMIT-RESET)%"
