version: "2"
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, forbidigo, gocritic, misspell, nilerr, nolintlint, revive, rowserrcheck, unconvert, unparam, usetesting]
  exclusions:
    presets: [std-error-handling]
    rules:
      - { linters: [forbidigo], path-except: ^agent/ }
      - { linters: [forbidigo], path: _test\.go$ }
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^sdk\.Value\.(Int|Uint|Bool)$
          msg: it panics for another type, and a stored field can be missing
    misspell:
      ignore-rules: [mosquitto]
    depguard:
      rules:
        core-knows-no-plugin:
          files: ["**/agent/**", "**/cmd/rollcall/**"]
          deny:
            - { pkg: github.com/rollcall-agent/rollcall/plugins/inputs, desc: the agent never imports a plugin }
            - { pkg: github.com/rollcall-agent/rollcall/plugins/processors, desc: the agent never imports a plugin }
            - { pkg: github.com/rollcall-agent/rollcall/plugins/outputs, desc: the agent never imports a plugin }
            - { pkg: github.com/rollcall-agent/rollcall/sim, desc: the simulator speaks device protocols }
        plugins-know-no-core:
          files: ["**/plugins/**", "**/sim/**"]
          deny:
            - { pkg: github.com/rollcall-agent/rollcall/agent, desc: a plugin never imports the agent }
        plugins-use-the-sdk:
          files: ["**/plugins/inputs/**", "**/plugins/processors/**", "**/plugins/outputs/**"]
          deny:
            - { pkg: github.com/rollcall-agent/rollcall/internal/wire, desc: our plugins use the same SDK as anyone's }
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
