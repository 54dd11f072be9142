# The built-in agent can read the executor's files, and a stranger's issue could talk it into that.
roles:
  replier: {agent: {tools: []}}
  shell: {shell: {}}
