# A LiteLLM proxy under a Guardian. Set the variables named here and in keys.py, and ACS_HARNESS_POLICY or
# ACS_GUARDIAN_URL. Then: litellm --config config.yaml
litellm_settings:
  callbacks: acs_harness_litellm.proxy.callback

model_list:
  - model_name: gpt
    litellm_params:
      model: openai/gpt-4.1-mini
      api_base: os.environ/OPENAI_API_BASE
      api_key: os.environ/OPENAI_API_KEY
  - model_name: embeddings
    litellm_params:
      model: openai/text-embedding-3-small
      api_base: os.environ/OPENAI_API_BASE
      api_key: os.environ/OPENAI_API_KEY
  - model_name: claude
    litellm_params:
      model: anthropic/claude-sonnet-4-5
      api_base: os.environ/ANTHROPIC_API_BASE
      api_key: os.environ/ANTHROPIC_API_KEY
  - model_name: gemini
    litellm_params:
      model: gemini/gemini-2.5-flash
      api_base: os.environ/GEMINI_API_BASE
      api_key: os.environ/GEMINI_API_KEY

router_settings:
  fallbacks: [{gpt: [claude]}]

general_settings:
  master_key: os.environ/LITELLM_MASTER_KEY
  # With a database, leave this out and use virtual keys.
  custom_auth: keys.authenticate
