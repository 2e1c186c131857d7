name: Table diff

on:
  pull_request:
    paths: [hosts/**]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: table-diff-${{ github.event.number }}
  cancel-in-progress: true

jobs:
  comment:
    runs-on: ubuntu-24.04
    steps:
      # This is the merge of the pull request, whose first parent is its base.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      # A breaking change exits 1, and is for the reviewer to judge.
      - run: |
          cargo run --locked --quiet -- diff --against HEAD^1 --format markdown >diff.md || [ $? = 1 ]
          cat diff.md >>"$GITHUB_STEP_SUMMARY"
      # A fork's token cannot write, so there the summary has to do.
      - if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: gh pr comment "$NUMBER" --body-file diff.md --edit-last --create-if-none
