"""A LangChain agent, two local model servers and a policy of five rules."""
