models:
  gpt: {api: openai, model: gpt-5.4, key_env: OPENAI_API_KEY}
roles:
  support: {command: [python3, pydantic_agent.py], slots: 8, models: [gpt]}
