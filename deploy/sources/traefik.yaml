# Put this in Traefik's static configuration.
# Traefik cannot log headers by pattern. For a header that is not here, add a line.
accessLog:
  filePath: /var/log/traefik/ratewatch.log
  format: json
  fields:
    defaultMode: drop
    names:
      StartUTC: keep
      DownstreamStatus: keep
      OriginStatus: keep
      OriginDuration: keep
      ServiceAddr: keep
      RequestHost: keep
      # RequestPath would hold the query. Keep it if no key travels there: Azure's deployment is read from it.
    headers:
      defaultMode: drop
      names:
        Ratewatch-Model: keep
        Ratewatch-Client: keep
        X-Stainless-Retry-Count: keep
        Date: keep
        Age: keep
        Ratewatch-Counted: keep
        Ratewatch-Error: keep
        X-Amzn-Errortype: keep
        Retry-After: keep
        Retry-After-Ms: keep
        Openai-Organization: keep
        Openai-Project: keep
        Anthropic-Organization-Id: keep
        Anthropic-Workspace-Id: keep
        X-Ratelimit-Limit-Requests: keep
        X-Ratelimit-Remaining-Requests: keep
        X-Ratelimit-Reset-Requests: keep
        X-Ratelimit-Limit-Tokens: keep
        X-Ratelimit-Remaining-Tokens: keep
        X-Ratelimit-Reset-Tokens: keep
        X-Ratelimit-Limit-Project-Tokens: keep
        X-Ratelimit-Remaining-Project-Tokens: keep
        X-Ratelimit-Reset-Project-Tokens: keep
        X-Ratelimit-Renewalperiod-Requests: keep
        X-Ratelimit-Renewalperiod-Tokens: keep
        Anthropic-Ratelimit-Requests-Limit: keep
        Anthropic-Ratelimit-Requests-Remaining: keep
        Anthropic-Ratelimit-Requests-Reset: keep
        Anthropic-Ratelimit-Tokens-Limit: keep
        Anthropic-Ratelimit-Tokens-Remaining: keep
        Anthropic-Ratelimit-Tokens-Reset: keep
        Anthropic-Ratelimit-Input-Tokens-Limit: keep
        Anthropic-Ratelimit-Input-Tokens-Remaining: keep
        Anthropic-Ratelimit-Input-Tokens-Reset: keep
        Anthropic-Ratelimit-Output-Tokens-Limit: keep
        Anthropic-Ratelimit-Output-Tokens-Remaining: keep
        Anthropic-Ratelimit-Output-Tokens-Reset: keep
        X-Ratelimit-Limit: keep
        X-Ratelimit-Remaining: keep
        X-Ratelimit-Reset: keep
        X-Ratelimit-Used: keep
        X-Ratelimit-Resource: keep
        X-Rate-Limit-Limit: keep
        X-Rate-Limit-Remaining: keep
        X-Rate-Limit-Reset: keep
        Ratelimit: keep
        Ratelimit-Policy: keep
        Ratelimit-Limit: keep
        Ratelimit-Remaining: keep
        Ratelimit-Reset: keep
