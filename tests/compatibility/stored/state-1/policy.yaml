# Release 0.1.0 wrote the files beside this one under this policy. Never write them anew: they stand for what
# users have stored.
version: 1
models:
  metered: {input: 1000, output: 1000}
rules:
  - {id: after-crm, when: '"crm" in session.tools && model.name == "outside"', deny: It stays in.}
  - {id: refunds, hook: toolCallRequest, when: 'tool.name == "refund"', ask: 'Send it?'}
  - {id: large, hook: toolCallResult, when: 'tool.name == "export" && tool.args.rows > 10', deny: Too many.}
  - {id: daily, when: 'model.name == "metered"', budget: {usd: 1, per: user, every: day}}
  - {id: monthly, when: 'model.name == "of-tenant"', budget: {tokens: 1000, per: tenant, every: month}}
  - {id: ever, when: 'model.name == "of-agent"', budget: {tokens: 1000, per: agent}}
  - {id: own, when: 'model.name == "of-session"', budget: {tokens: 1000}}
