models:
  gpt: {api: openai, model: gpt-5.4, key_env: OPENAI_API_KEY}
roles:
  support: {worker: [node, --import, tsx, worker.ts], slots: 8, models: [gpt]}
