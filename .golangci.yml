version: "2"
run:
  timeout: 10m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - exhaustive
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    exhaustive:
      default-signifies-exhaustive: false # or a new kind of change would fall into a default unnoticed
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable:
        - require-error # a table of cases should report every row that fails
  exclusions:
    rules:
      - text: dot-imports # scenario tables read better without the package's name
        path: _test\.go
      - text: "switch of type (membership.Reason|plan.Action)" # these pick a few cases out of many
        path: (membership/(explain|remedy)|controller|_test)\.go
        linters: [exhaustive]
      - linters: [unparam] # a test's builder may be called with one value so far
        path: _test\.go
      - text: "method Get(Cluster|Member)Id" # etcd's spelling
        linters: [revive]
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
