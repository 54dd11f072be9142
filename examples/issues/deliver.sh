#!/bin/sh
# Usage: deliver.sh URL FILE
# Sends FILE as GitHub sends an event about an issue, signed with $ROSTRUM_HOOK_GITHUB.
set -eu
signature=$(openssl dgst -sha256 -hmac "$ROSTRUM_HOOK_GITHUB" <"$2" | sed 's/.* //')
curl -sS -w 'HTTP %{http_code}\n' "$1" --data-binary "@$2" \
  -H 'Content-Type: application/json' \
  -H 'X-GitHub-Event: issues' \
  -H "X-GitHub-Delivery: $(openssl rand -hex 16)" \
  -H "X-Hub-Signature-256: sha256=$signature"
