- id: dtm-validate
  name: dtm validate
  description: Check that a Claude Code marketplace or plugin installs and loads.
  language: python
  entry: dtm validate
  pass_filenames: false
  always_run: true
