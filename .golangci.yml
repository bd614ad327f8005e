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
        # The layers of the core. A test may drive a layer from above, except that of a foundation.
        foundation:
          files: ["**/agent/internal/foundation/**"]
          deny:
            - { pkg: github.com/rollcall-agent/rollcall/agent/internal/feature, desc: imports point down only }
            - { pkg: github.com/rollcall-agent/rollcall/agent/internal/engine, desc: imports point down only }
            - { pkg: github.com/rollcall-agent/rollcall/agent/internal/service, desc: imports point down only }
            - { pkg: github.com/rollcall-agent/rollcall/agent/internal/frontend, desc: imports point down only }
        feature:
          files: ["**/agent/internal/feature/**", "!$test"]
          deny:
            - { pkg: github.com/rollcall-agent/rollcall/agent/internal/engine, desc: imports point down only }
            - { pkg: github.com/rollcall-agent/rollcall/agent/internal/service, desc: imports point down only }
            - { pkg: github.com/rollcall-agent/rollcall/agent/internal/frontend, desc: imports point down only }
        engine:
          files: ["**/agent/internal/engine/**", "!$test"]
          deny:
            - { pkg: github.com/rollcall-agent/rollcall/agent/internal/service, desc: imports point down only }
            - { pkg: github.com/rollcall-agent/rollcall/agent/internal/frontend, desc: imports point down only }
        service:
          files: ["**/agent/internal/service/**", "!$test"]
          deny:
            - { pkg: github.com/rollcall-agent/rollcall/agent/internal/frontend, desc: imports point down only }
            - { pkg: github.com/spf13, desc: flags belong to the command line }
            - { pkg: html, desc: pages belong to the console }
        plan-is-pure:
          files: ["**/agent/internal/engine/plan/**"]
          deny:
            - { pkg: github.com/rollcall-agent/rollcall/agent/internal/foundation/store$, desc: a plan only compares two pipelines }
            - { pkg: os, desc: a plan only compares two pipelines }
        only-the-wiring-knows-the-fleet:
          files: ["**/agent/**", "!**/agent/internal/feature/fleet/**", "!**/agent/internal/engine/fleet.go"]
          deny:
            - { pkg: github.com/rollcall-agent/rollcall/agent/internal/feature/fleet, desc: use the interfaces of ownership and peer }
        only-the-fleet-knows-etcd:
          files: ["**/agent/**", "!**/agent/internal/feature/fleet/**"]
          deny:
            - { pkg: go.etcd.io, desc: only the package fleet talks to etcd }
        streams-know-no-rope:
          files: ["**/agent/internal/feature/collect/**", "**/agent/internal/feature/follow/**", "**/agent/internal/foundation/**", "**/agent/internal/engine/**", "!$test"]
          deny:
            - { pkg: github.com/rollcall-agent/rollcall/plugins/sdk/findings, desc: only inspection knows what the samples measure }
        # The core and the plugins.
        core-knows-no-plugin:
          files: ["**/agent/**", "**/cmd/rollcall/**"]
          deny:
            - { pkg: github.com/rollcall-agent/rollcall/plugins/inputs, desc: the agent never imports a plugin }
            - { pkg: github.com/rollcall-agent/rollcall/plugins/processors, desc: the agent never imports a plugin }
            - { pkg: github.com/rollcall-agent/rollcall/plugins/outputs, desc: the agent never imports a plugin }
        core-knows-no-simulator:
          files: ["**/agent/**", "**/cmd/rollcall/**", "!$test"]
          deny:
            - { pkg: github.com/rollcall-agent/rollcall/sim, desc: the simulator speaks device protocols }
        plugins-know-no-core:
          files: ["**/plugins/**", "**/sim/**"]
          deny:
            - { pkg: github.com/rollcall-agent/rollcall/agent, desc: a plugin never imports the agent }
        plugins-use-the-sdk:
          files: ["**/plugins/inputs/**", "**/plugins/processors/**", "**/plugins/outputs/**", "!$test"]
          deny:
            - { pkg: github.com/rollcall-agent/rollcall/internal, desc: our plugins use the same SDK as anyone's }
            - { pkg: github.com/rollcall-agent/rollcall/sim, desc: our plugins use the same SDK as anyone's }
        test-helpers-are-not-shipped:
          files: ["**/agent/**", "**/plugins/**", "**/sim/**", "**/cmd/**", "**/convert/**", "!$test"]
          deny:
            - { pkg: github.com/rollcall-agent/rollcall/internal/testing, desc: it is for tests and benchmarks }
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
