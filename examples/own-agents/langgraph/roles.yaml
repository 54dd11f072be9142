models:
  gpt: {api: openai, model: gpt-5.4, key_env: OPENAI_API_KEY}
roles:
  support: {worker: [python3, langgraph_worker.py], slots: 8, models: [gpt]}
