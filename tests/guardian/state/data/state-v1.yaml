# The policy under which state-v1.sqlite and state-v1.json were written, with expiry times set far ahead.
# Never regenerate them: they stand for what users have stored.
version: 1
rules:
  - {id: after-crm, hook: userMessage, when: '"crm" in session.tools', deny: Not after the CRM.}
  - {id: per-session, budget: {tokens: 1000}}
  - {id: per-user, budget: {tokens: 1100, per: user}}
