# `make fuzz` runs each libFuzzer target test/fuzz/NAME.cpp, under ASan and UBSan, for
# FUZZ_SECONDS; `make fuzz-NAME` runs one. Beside a target, NAME.seeds may be a script that writes
# first inputs into the folder it is given. The corpus is kept in build/asan/fuzz/NAME.corpus, and an
# input that fails in build/asan/fuzz/NAME-*.
FUZZ_SECONDS ?= 30
FUZZ_LIMITS ?= -rss_limit_mb=2048 -malloc_limit_mb=1024 -timeout=10 -max_len=262144
FUZZ_NAMES := $(basename $(notdir $(wildcard test/fuzz/*.cpp)))
FUZZ_RUNS := $(addprefix fuzz-,$(FUZZ_NAMES))
FUZZ_WANTED := $(if $(filter fuzz,$(MAKECMDGOALS)),$(FUZZ_NAMES), \
    $(patsubst fuzz-%,%,$(filter $(FUZZ_RUNS),$(MAKECMDGOALS))))

.PHONY: fuzz fuzzers $(FUZZ_RUNS)
fuzz: $(FUZZ_RUNS)

fuzzers:
	@$(MAKE) $(call sanitized,asan) $(addprefix $(BUILD)/asan/fuzz/,$(FUZZ_WANTED))

$(FUZZ_RUNS): FUZZER = $(BUILD)/asan/fuzz/$*
$(FUZZ_RUNS): fuzz-%: fuzzers
	@mkdir -p $(FUZZER).corpus
	@$(if $(wildcard test/fuzz/$*.seeds),test/fuzz/$*.seeds $(FUZZER).corpus)
	@$(FUZZER) -max_total_time=$(FUZZ_SECONDS) $(FUZZ_LIMITS) -artifact_prefix=$(FUZZER)- \
	    $(FUZZER).corpus >$(FUZZER).log 2>&1 || { tail -n 60 $(FUZZER).log; exit 1; }
	@echo "$*: $$(grep -a DONE $(FUZZER).log)"

$(addprefix $(BUILD)/fuzz/,$(FUZZ_NAMES)): $(BUILD)/fuzz/%: $(BUILD)/obj/test/fuzz/%.o $(LIBRARY)
	@mkdir -p $(@D)
	@$(CXX) $(CXXFLAGS) $(LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS)
