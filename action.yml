name: hostcontract
description: Tests your hooks, rules and plugins on Claude Code, Codex and other coding agents, and finds the gaps in your guards
branding: { icon: check-circle, color: green }

inputs:
  command:
    description: What to do. test runs your tests, gaps looks for ways past your guards, and install only puts the program on the PATH
    default: test
  file:
    description: The test file, relative to the repository. If there is no hostcontract.toml, every hook is found and checked
    default: hostcontract.toml
  hosts:
    description: The hosts to run on, such as "claude@latest codex", in place of the targets in the file
    default: ""
  live:
    description: Fail if a test cannot run on the real host, instead of predicting its result
    default: "false"
  robust:
    description: With test and a test file, also try every form of input that the host can send to a hook
    default: "false"
  strict:
    description: With test, fail on warnings too
    default: "false"
  sarif:
    description: Send the findings to code scanning instead of showing annotations. The job needs the permission to write security-events
    default: "false"

runs:
  using: composite
  steps:
    # This comes first, since a `uses` step changes what github.action_ref stands for.
    - shell: bash
      env:
        RELEASE: ${{ github.server_url }}/${{ github.action_repository }}/releases/download/${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/.ci/action" install'
    - id: hosts
      uses: actions/cache/restore@v4
      with:
        path: ~/.cache/hostcontract/builds
        key: hostcontract-${{ runner.os }}-${{ runner.arch }}-
        restore-keys: hostcontract-${{ runner.os }}-${{ runner.arch }}-
    - id: run
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        FILE: ${{ inputs.file }}
        HOSTS: ${{ inputs.hosts }}
        LIVE: ${{ inputs.live }}
        ROBUST: ${{ inputs.robust }}
        STRICT: ${{ inputs.strict }}
        SARIF: ${{ inputs.sarif }}
      run: '"$GITHUB_ACTION_PATH/.ci/action" run'
    - if: always() && steps.run.outputs.cache && steps.run.outputs.cache != steps.hosts.outputs.cache-matched-key
      uses: actions/cache/save@v4
      with:
        path: ~/.cache/hostcontract/builds
        key: ${{ steps.run.outputs.cache }}
    - if: always() && steps.run.outputs.sarif
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.run.outputs.sarif }}
        category: ${{ steps.run.outputs.category }}
