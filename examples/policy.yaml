version: 2
rules:
  - id: short-answers
    max_tokens: 512
  - id: card-numbers
    redact: '\b\d{4}(?:[ -]?\d{4}){3}\b'
