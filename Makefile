.PHONY: build install dist demo test torture torture-fleet upgrade-test bench lint generate reference uplot

WEB := agent/internal/frontend/web

# Through GOFLAGS, the programs that tests build get the race detector too, from the same build cache.
# SQLite is C translated to Go, with its own locks, and takes minutes longer when it is instrumented.
# Its driver must stay instrumented: the linker may take its copy of sync.Map, and races would be invented.
# The flaw detector and regexp compute on one goroutine, which the race detector makes many times slower.
# These builds do without DWARF, and check pointers only in the one package of ours that uses unsafe by hand.
ifdef RACE
UNWATCHED := modernc.org/sqlite/lib modernc.org/libc regexp github.com/rollcall-agent/rollcall/plugins/processors/flaws
export GOFLAGS += -race -ldflags=-w '-gcflags=all=-dwarf=false -d=checkptr=0' $(UNWATCHED:%='-gcflags=%=-dwarf=false -race=false')
export GOFLAGS += -gcflags=github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/udp=-dwarf=false
export GORACE := atexit_sleep_ms=0
endif

build:
	CGO_ENABLED=0 go build -o bin/ ./cmd/...

PREFIX ?= /usr/local

install: build
	packaging/stage.sh bin "$(DESTDIR)$(PREFIX)" "$(PREFIX)"

# Takes PLATFORMS and VERSION; see docs/install.md.
dist:
	VERSION="$(VERSION)" packaging/dist.sh $(PLATFORMS)

demo: build
	bin/rollcall demo

# Tests that need a server which is not installed skip, and say so; see docs/development.md.
# The end-to-end tests mostly wait, so they start first, and one other package at a time runs beside them.
# The fleets come last and alone: their members hold leases of a few seconds, which a busy machine lets run out.
FLEET_TESTS := ./e2e/fleet ./torture/fleet
test:
	go test -p 2 -vet=off -count 1 -timeout 20m ./e2e $$(go list ./... | grep -v -F $(FLEET_TESTS:.%=-e %))
	go test -p 1 -parallel 4 -vet=off -count 1 -timeout 20m $(FLEET_TESTS)

# It builds its own programs; see docs/faults.md.
torture:
	go run ./torture $(TORTURE)

torture-fleet:
	go test ./torture/fleet -run Storm -v -count 1 -timeout 0 -rounds 2 -seed $$(date +%s) $(TORTURE)

# It builds the release from the repository's history.
RELEASE := 9ec556b
upgrade-test:
	go test ./torture/fleet -run Upgrade -v -count 1 -upgrade-from $(RELEASE)

bench: build
	go run ./bench --bin bin $(BENCH)

# The linters spend a third of their time collecting garbage, unless they are given room.
lint: export GOGC := 400
lint: export GOMEMLIMIT := 3GiB
# golangci-lint caches each finding with its absolute path. In a cache that two checkouts share,
# one is given the other's paths, and the rules that go by path then miss them.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.golangci_cache
lint: $(WEB)/node_modules
	@unformatted=$$(gofmt -l $$(git ls-files -co --exclude-standard '*.go')); \
		test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	go vet ./...
	golangci-lint run
	@go run ./tools/plaingo -- $$(git ls-files -co --exclude-standard '*.go')
	GOFLAGS= go run ./tools/crosscheck linux/arm windows/amd64
	ruff check --no-cache . && ruff format --no-cache --check .
	@stubs=$$(mktemp -d); trap 'rm -r "$$stubs"' EXIT; set -x; protoc -I plugins/sdk --pyi_out="$$stubs" rollcall.proto && \
		MYPYPATH="$$stubs" mypy --strict --cache-dir=/dev/null $$(git ls-files '*.py')
	npm --prefix $(WEB) run --silent lint

$(WEB)/node_modules: $(WEB)/package-lock.json
	cd $(WEB) && npm ci --silent
	touch $@

# Copies uPlot into the tree, at the version in package.json, so that building needs only Go.
uplot: $(WEB)/node_modules
	cp $</uplot/dist/uPlot.esm.js $(WEB)/console/vendor/uplot.js
	cp $</uplot/dist/uPlot.min.css $(WEB)/console/vendor/uplot.css
	cp $</uplot/LICENSE $(WEB)/console/vendor/uplot-LICENSE.txt

# Needs protoc.
generate:
	protoc -I plugins/sdk \
		--plugin=protoc-gen-go="$$(go tool -n protoc-gen-go)" \
		--plugin=protoc-gen-go-grpc="$$(go tool -n protoc-gen-go-grpc)" \
		--go_out=paths=source_relative:internal/wire \
		--go-grpc_out=paths=source_relative:internal/wire \
		rollcall.proto

reference: build
	bin/rollcall plugins --markdown >docs/reference.md
