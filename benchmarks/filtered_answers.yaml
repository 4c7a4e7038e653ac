version: 2
rules:
  - id: all-detectors
    hook: modelCallResult
    redact: {detect: [email, phone, card, iban, us_ssn, ip, secret]}
