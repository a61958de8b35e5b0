# With `arm64` among its goals, make works on build/arm64 and for that architecture throughout:
# `make arm64 deb`. On another machine it uses the compiler and libraries of packages/arm64-root.
# The Makefile reads this file first.
ifneq ($(filter arm64 test-guest-arm64,$(MAKECMDGOALS)),)
BUILD ?= build/arm64
ifneq ($(shell uname -m),aarch64)
SYSROOT := $(abspath $(BUILD))/root
CROSS_COMPILE := aarch64-linux-gnu-
CROSS_CXX := $(SYSROOT)/usr/bin/$(CROSS_COMPILE)g++ --sysroot=$(SYSROOT) \
    -B/usr/aarch64-linux-gnu/bin
PKG_CONFIG := PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig \
    PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) pkg-config
ifeq ($(wildcard $(BUILD)/unpacked)$(filter deps,$(MAKECMDGOALS)),)
$(error the tools for arm64 are missing: run sudo make deps $(MAKECMDGOALS))
endif
endif
endif

.PHONY: arm64 test-guest-arm64
arm64: all

# The other tests in the guest do not depend on the architecture, or need x86 programs. An arm64
# machine's own guest runs these alone, too.
ARM64_TESTS := RemoteShare.IsTrue* KernelCopies.* MarkedStack.* Arm64.* \
    Scenario.memory_bound_to_the_wrong_node Scenario.one_thread_fills*
ifneq ($(filter aarch64 test-guest-arm64,$(shell uname -m) $(MAKECMDGOALS)),)
export GUEST_FILTER := $(shell echo '$(ARM64_TESTS)' | tr ' ' :)
endif
ARM64_TEST_PROGRAMS := $(BUILD)/test/vm/timer $(BUILD)/test/vm/findings
test-guest-arm64: all $(ARM64_TEST_PROGRAMS) $(addprefix $(BUILD)/workloads/,split placement deep_stack)
	@GUEST_ARCH=arm64 test/run $(BUILD) $(ARM64_TEST_PROGRAMS)
