# From the folder of any framework, once its packages are installed:
#   orchestrator run ../plan.yaml --roles roles.yaml
name: support
inputs:
  tickets:
    type: array
    items: {type: string}
    default:
      - Where are my orders A1 and B2?
      - Order C3 came broken. Can I have my money back?
limits: {tokens: 200000}
steps:
  - id: answer
    for_each: ${{ inputs.tickets }}
    role: support
    prompt: ${{ item }}
output: ${{ steps.answer.output }}
