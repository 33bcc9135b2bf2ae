version: "2"
run:
  tests: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, intrange, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    misspell:
      ignore-rules: [mosquitto]
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: var-naming
        - name: receiver-naming
        - name: indent-error-flow
        - name: error-return
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: (kntest/|plugins/knownow/.*_test\.go) # kntest closes each reply when the test ends
        linters: [bodyclose]
formatters:
  enable: [gofmt]
