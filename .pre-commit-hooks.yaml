- id: hostcontract-lint
  name: hostcontract lint
  description: Finds what makes a coding agent drop or misread your hooks. It runs none of them.
  entry: hostcontract lint
  language: system
  pass_filenames: false
  always_run: true
