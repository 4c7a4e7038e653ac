version: 2
rules:
  - id: short-answers
    max_tokens: 512
  - id: personal-data
    mask: {detect: [email, phone, card, iban, secret]}
