# Roles that need no model. The agent is a script, with an invented count of tokens.
roles:
  replier:
    command:
      - sh
      - -ec
      - |
        echo 'Thank you. Which version is this, and what did it print?'
        echo '{"usage": {"input_tokens": 900, "output_tokens": 100}}' >"$ROSTRUM_RESULT"
  shell: {shell: {}}
