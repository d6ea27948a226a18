- id: coldframe-check
  name: coldframe check
  description: Find new pass-through handlers, and whatever else the project forbids.
  entry: coldframe check --since HEAD
  language: system
  types: [text]
  require_serial: true
