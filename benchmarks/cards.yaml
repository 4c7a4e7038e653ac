# The pattern of PIIMiddleware("credit_card"), on all that a model is sent.
version: 2
rules:
  - id: cards
    redact: {pattern: '\b\d{4}[\s-]?\d{4}[\s-]?\d{4}[\s-]?\d{4}\b', with: '[REDACTED_CREDIT_CARD]'}
