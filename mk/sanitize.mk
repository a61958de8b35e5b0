# `make test-asan` and `make test-tsan` run the tests on sanitized builds, each in its own folder.
# The fuzzers share the first.
CHECKS := -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
SANITIZE_asan := $(CHECKS) -fsanitize=fuzzer-no-link
# Compiling is most of what the unit tests take, and these flags more than halve it.
SANITIZE_asan-unit := $(CHECKS) -O0 -fsanitize-address-outline-instrumentation
SANITIZE_tsan := -fsanitize=thread
SANITIZER_CXX ?= clang++-19

# sanitized(asan, asan-unit or tsan): the arguments of a make for that build.
sanitized = --no-print-directory BUILD=$(BUILD)/$1 CXX='$(SANITIZER_CXX)' WERROR= \
    CXXFLAGS='-O1 -gline-tables-only -fpch-instantiate-templates -Wno-deprecated-declarations \
    $(SANITIZE_$1)' \
    TEST_FLAGS='-O0 -DNUMATOP_SANITIZED'

.PHONY: test-asan test-tsan
test-asan test-tsan: test-%:
	@$(MAKE) $(call sanitized,$*) test-host

.PHONY: test-asan-unit
test-asan-unit:
	@$(MAKE) $(call sanitized,asan-unit) test-unit
