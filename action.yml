name: hostcontract
description: Tests your hooks against the contracts of Claude Code, Codex and Cursor, with annotations
branding: { icon: check-circle, color: green }

inputs:
  file:
    description: The hostcontract.toml, relative to the repository
    default: hostcontract.toml
  live:
    description: Also prove each case on the real binaries, which are fetched through npm
    default: "false"
  robust:
    description: Also try every legal form of each payload
    default: "false"

runs:
  using: composite
  steps:
    - shell: bash
      env:
        RELEASE: ${{ github.server_url }}/${{ github.action_repository }}/releases/download/${{ github.action_ref }}
        FILE: ${{ inputs.file }}
        LIVE: ${{ inputs.live }}
        ROBUST: ${{ inputs.robust }}
      run: '"$GITHUB_ACTION_PATH/.ci/action"'
