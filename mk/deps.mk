# `make deps` installs what the other goals on the line need; alone, what `make test` needs.
goals := $(filter-out deps,$(MAKECMDGOALS))
ifdef SYSROOT
PACKAGE_LISTS ?= arm64 $(if $(filter test%,$(goals)),arm64-test)
endif
PACKAGE_LISTS ?= build \
    $(if $(goals),$(if $(filter test% bench fuzz%,$(goals)),test servers),test servers) \
    $(if $(filter bench,$(goals)),bench) $(if $(filter lint,$(goals)),lint)
ifeq ($(shell uname -m)$(filter test,$(PACKAGE_LISTS)),aarch64test)
NATIVE_LISTS := arm64-test
endif

.PHONY: deps lint
deps:
	packages/install $(BUILD) $(PACKAGE_LISTS) $(NATIVE_LISTS)
	$(if $(SYSROOT),packages/arm64-root $(BUILD) build $(if $(filter test%,$(goals)),arm64-guest))

lint:
	.ci/lint

export PATH := $(abspath $(BUILD))/servers/usr/bin:$(PATH)

# A parallel make must not compile before the packages are there.
ifneq ($(filter deps,$(MAKECMDGOALS)),)
$(BUILD)/precompiled/product.h.gch $(BUILD)/precompiled/test.h.gch lint: | deps
fuzzers test-asan test-tsan: | deps
$(patsubst test/workloads/%.cpp,$(BUILD)/workloads/%,$(wildcard test/workloads/*.cpp)): | deps
endif
