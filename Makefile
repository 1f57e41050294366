# Each target installs the servers and tools that it needs under .tools; see scripts/need.
MODULES := . hooks examples test/suites

.PHONY: build demo test test-other-modules test-without-race lint generate bench test-long test-losses test-cluster test-versions test-soak test-truth test-release release fuzz clean

build:
	go build -o bin/thumper ./cmd/thumper

demo:
	@mkdir -p bin && cd examples && go build -o ../bin/demo ./demo
	@exec bin/demo

IN_MEMORY := "$(CURDIR)/scripts/with-memory-tmpdir"
# With -race, the thumper binary that the tests start is also built with -race; see test/rig.
GO_TEST := $(IN_MEMORY) go test -race -parallel 12 -timeout 14m
# These packages start no goroutine, and the race detector makes their tests ten times slower.
SEQUENTIAL := rules|dashboards|topology|display
NOTIFY_SIMULATION := TestNotificationsThroughCrashesFaultsAndReloads

# Most tests wait for a broker, so more packages run at once than there are cores. The end-to-end tests run alone: on a
# busy machine, the load budget makes Thumper poll much less often than they expect. The simulators have no concurrency.
test:
	@scripts/need rabbitmq-server $(THUMPER_RABBITMQ) >/dev/null
	$(GO_TEST) -p 3 -skip $(NOTIFY_SIMULATION) $$(go list ./... | grep -Ev '/test/(cases|e2e|losses|truth)$$|thumper/($(SEQUENTIAL))')
	$(MAKE) -j 2 test-other-modules test-without-race
	$(GO_TEST) -p 1 ./test/cases ./test/e2e

test-other-modules:
	for module in $(filter-out .,$(MODULES)); do (cd $$module && $(GO_TEST) -p 3 ./...) || exit 1; done

test-without-race:
	$(IN_MEMORY) go test -p 1 ./test/losses ./test/truth
	$(IN_MEMORY) go test -p 1 $$(go list ./... | grep -E 'thumper/($(SEQUENTIAL))')
	go test -run $(NOTIFY_SIMULATION) ./alerts/notify

lint:
	for module in $(MODULES); do \
		(cd $$module && go vet -tags long ./... && $$($(CURDIR)/scripts/need golangci-lint) run --config $(CURDIR)/.golangci.yml ./...) || exit 1; \
	done

# Three nodes in network namespaces. It needs Linux and micromamba, and root or user namespaces.
test-cluster:
	go test -tags long -count=1 -v -timeout 45m -run TestCluster ./test/e2e

# Random traffic, and the clients that must cause no false loss.
test-losses:
	go test -tags long -count=1 -v -parallel 1 -timeout 30m ./test/losses

# It needs micromamba and Debian's apt-get.
test-versions:
	go test -tags long -count=1 -v -parallel 4 -timeout 30m -run TestVersions ./test/e2e
	THUMPER_RABBITMQ=4.1.3 go test -count=1 -parallel 12 -run '/plugin' ./test/cases
	THUMPER_RABBITMQ=4.1.3 go test -count=1 -parallel 12 ./test/e2e

test-soak:
	go test -tags long -count=1 -v -timeout 45m -run TestSoak ./test/e2e

# make test runs the first 3,000 and 1,000 of these scenarios.
test-truth:
	THUMPER_SCENARIOS=100000 go test -count=1 -v -timeout 45m -run TestScenarios ./test/truth
	THUMPER_SCENARIOS=30000 go test -count=1 -v -timeout 45m -run $(NOTIFY_SIMULATION) ./alerts/notify

# Builds every release artifact from the last commit, and runs each one. It needs Linux and dpkg-deb.
test-release:
	go test -tags long -count=1 -timeout 90m -run TestRelease ./deploy

# Archives and packages, in dist/. Nothing is published.
release:
	GORELEASER_CURRENT_TAG=$$(git describe --tags --abbrev=0 --match 'v*' 2>/dev/null || echo v0.0.0) \
		$$(scripts/need goreleaser) release --snapshot --clean

generate:
	go run ./dashboards
	UPDATE_GOLDEN=1 go test $$(grep -rl --include='*_test.go' 'rig.Golden(' . | xargs -n1 dirname | sort -u)

test-long:
	go test -tags long -timeout 40m -v -run 'TestErrorOfWait|TestTenMinutes' ./test/e2e
	go test -tags long -timeout 40m ./internal/dlq/... ./internal/drill
	cd test/suites && go test -tags long -timeout 40m -run TenThousand ./prometheus

FUZZTIME ?= 20s
fuzz:
	grep -r --include='*_test.go' --exclude-dir=.tools -o '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ name; do \
		(cd $$(dirname $$file) && go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME)) || exit 1; \
	done

# BENCH takes flags and sections: make bench BENCH='-quick latency'. See docs/performance.md.
bench:
	@go run ./test/bench $(BENCH)

clean:
	rm -rf bin dist .tools
