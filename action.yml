name: hostcontract
description: Tests your hooks against the contracts of Claude Code, Codex and Cursor, with annotations
branding: { icon: check-circle, color: green }

inputs:
  file:
    description: The hostcontract.toml, relative to the repository. Without that file, the repository gets a check-up
    default: hostcontract.toml
  live:
    description: Fail where a case cannot be run on the real host, and never fall back to a prediction
    default: "false"
  robust:
    description: Also try every legal form of each payload
    default: "false"
  sarif:
    description: Send the findings to code scanning in place of annotations. The job needs the permission to write security-events
    default: "false"

runs:
  using: composite
  steps:
    - uses: actions/cache@v4
      with:
        path: ~/.cache/hostcontract/builds
        key: hostcontract-${{ runner.os }}-${{ runner.arch }}-${{ github.action_ref }}-${{ hashFiles(inputs.file) }}
        restore-keys: hostcontract-${{ runner.os }}-${{ runner.arch }}-
    - shell: bash
      env:
        RELEASE: ${{ github.server_url }}/${{ github.action_repository }}/releases/download/${{ github.action_ref }}
        FILE: ${{ inputs.file }}
        LIVE: ${{ inputs.live }}
        ROBUST: ${{ inputs.robust }}
        SARIF: ${{ inputs.sarif }}
      run: '"$GITHUB_ACTION_PATH/.ci/action"'
    - if: always() && inputs.sarif == 'true'
      uses: github/codeql-action/upload-sarif@v3
      with:
        sarif_file: ${{ runner.temp }}/hostcontract/results.sarif
        category: hostcontract
