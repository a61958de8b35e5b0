# `make deps` installs what the other goals on the line need; alone, what `make test` needs.
goals := $(filter-out deps,$(MAKECMDGOALS))
PACKAGE_LISTS ?= build \
    $(if $(goals),$(if $(filter test% bench fuzz%,$(goals)),test servers),test servers) \
    $(if $(filter bench,$(goals)),bench) $(if $(filter lint,$(goals)),lint)

.PHONY: deps lint
deps:
	packages/install $(BUILD) $(PACKAGE_LISTS)

lint:
	.ci/lint

export PATH := $(abspath $(BUILD))/servers/usr/bin:$(PATH)

# A parallel make must not compile before the packages are there.
ifneq ($(filter deps,$(MAKECMDGOALS)),)
$(BUILD)/precompiled/product.h.gch $(BUILD)/precompiled/test.h.gch lint: | deps
fuzzers test-asan test-tsan: | deps
$(patsubst test/workloads/%.cpp,$(BUILD)/workloads/%,$(wildcard test/workloads/*.cpp)): | deps
endif
