- id: dtm-validate
  name: dtm validate
  description: Check that a Claude Code marketplace or plugin, as it is staged, installs and loads.
  language: python
  entry: dtm validate --staged
  pass_filenames: false
  always_run: true
