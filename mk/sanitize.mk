# `make test-asan` and `make test-tsan` run the tests on sanitized builds, each in its own folder.
# The fuzzers share the first.
SANITIZE_asan := -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all \
    -D_GLIBCXX_ASSERTIONS
SANITIZE_tsan := -fsanitize=thread
SANITIZER_CXX ?= clang++-19

# sanitized(asan or tsan, optimization): the arguments of a make for that build.
sanitized = --no-print-directory BUILD=$(BUILD)/$1 CXX='$(SANITIZER_CXX)' WERROR= \
    CXXFLAGS='$(or $2,-O1) -gline-tables-only -Wno-deprecated-declarations $(SANITIZE_$1)' \
    TEST_FLAGS='-O0 -DNUMATOP_SANITIZED'

.PHONY: test-asan test-tsan
test-asan test-tsan: test-%:
	@$(MAKE) $(call sanitized,$*) test-host

# Unoptimized, it compiles in half the time, which is most of what this takes.
.PHONY: test-asan-unit
test-asan-unit:
	@$(MAKE) $(call sanitized,asan,-O0) BUILD=$(BUILD)/asan-unit test-unit
