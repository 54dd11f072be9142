models:
  gpt: {api: openai, model: gpt-5.4, key_env: OPENAI_API_KEY}
roles:
  support: {worker: [python3, openai_worker.py], slots: 8, models: [gpt]}
