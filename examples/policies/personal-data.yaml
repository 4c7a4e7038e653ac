version: 2
rules:
  # The model reads placeholders. Tools and users get the real values.
  - id: personal-data
    mask: {detect: [email, phone, card, iban, us_ssn], keys: [customer_name]}
  # A key is removed for good, on the way out and on the way back.
  - id: no-keys
    hook: [modelCallRequest, agentResponse]
    redact: {detect: [secret]}
