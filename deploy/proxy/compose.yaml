# An application, its proxy and an agent. Put your own image in `app`, then: docker compose up -d
name: ratewatch-proxy

x-ratewatch: &ratewatch
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  app:
    image: ${APP_IMAGE:-example/checkout}
    # It shares the proxy's loopback, so its key crosses no network. Publish its ports on `proxy`.
    network_mode: service:proxy
    environment:
      OPENAI_BASE_URL: http://127.0.0.1:8080/openai/v1
      ANTHROPIC_BASE_URL: http://127.0.0.1:8080/anthropic

  proxy:
    <<: *ratewatch
    command:
      - proxy
      - --upstream=/openai=https://api.openai.com
      - --upstream=/anthropic=https://api.anthropic.com
      - --client=checkout
    environment:
      RATEWATCH_URL: http://agent:17429
    # As long as your longest stream.
    stop_grace_period: 2m

  agent:
    <<: *ratewatch
    tmpfs: [/tmp]
    environment:
      RATEWATCH_ALLOW_UNAUTHENTICATED: "true"
    ports: ["127.0.0.1:17429:17429"]
    volumes:
      - ratewatch:/var/lib/ratewatch

volumes:
  ratewatch:
