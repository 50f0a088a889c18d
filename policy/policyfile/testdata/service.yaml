version: 1
retry:
  max_attempts: 5
  backoff:
    initial: 100ms
    multiplier: 1.5
  statuses: [429, 5xx]
breaker:
  failure_ratio: 0.25
rate_limit:
  rate: 600/min
  max_queue: 2000
routes:
  - match: POST api.example.com/reports/{id}
    timeout:
      idle: 2m
    retry: off
  - match:
      - GET /café/
      - GET /search
    idempotency_key: true
    concurrency:
      max: 4
