# `make fuzz` runs each libFuzzer target test/fuzz/NAME.cpp, under ASan and UBSan, for
# FUZZ_SECONDS; `make fuzz-NAME` runs one. Beside a target, NAME.seeds may be a script that writes
# first inputs into the folder it is given, and NAME.dict a dictionary. The corpus is kept in
# build/fuzz/NAME.corpus, and an input that fails in build/fuzz/NAME-*.
FUZZ_CXX ?= clang++-19
FUZZ_SECONDS ?= 30
FUZZ_LIMITS ?= -rss_limit_mb=2048 -malloc_limit_mb=1024 -timeout=10 -max_len=262144
FUZZ_FLAGS := -O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all \
    -D_GLIBCXX_ASSERTIONS -Wno-deprecated-declarations
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_NAMES := $(basename $(notdir $(wildcard test/fuzz/*.cpp)))
FUZZ_PROGRAMS := $(addprefix $(FUZZ_BUILD)/,$(FUZZ_NAMES))
FUZZ_RUNS := $(addprefix fuzz-,$(FUZZ_NAMES))

.PHONY: fuzz $(FUZZ_RUNS)
fuzz: $(FUZZ_RUNS)

$(FUZZ_RUNS): fuzz-%: $(FUZZ_BUILD)/%
	@mkdir -p $<.corpus
	@$(if $(wildcard test/fuzz/$*.seeds),test/fuzz/$*.seeds $<.corpus)
	@$< -max_total_time=$(FUZZ_SECONDS) $(FUZZ_LIMITS) -artifact_prefix=$<- \
	    $(addprefix -dict=,$(wildcard test/fuzz/$*.dict)) $<.corpus >$<.log 2>&1 || \
	    { tail -n 60 $<.log; exit 1; }
	@echo "$*: $$(grep -a DONE $<.log)"

# Sanitized code is slow to compile. So the linker is asked which objects of the ordinary library
# a target needs, and only those are compiled again.
$(FUZZ_BUILD)/%.objects: $(BUILD)/obj/test/fuzz/%.o $(LIBRARY)
	@mkdir -p $(@D)
	@$(LD) -r --trace --trace -o $@.o $^ >$@.trace
	@sed -n 's|.*obj/\(.*\.o\)$$|$(FUZZ_BUILD)/$*: $(FUZZ_BUILD)/obj/\1|p' $@.trace >$@
	@rm $@.o $@.trace

$(FUZZ_BUILD)/obj/%.o: %.cpp
	@mkdir -p $(@D)
	@echo "CXX $< (sanitized)"
	@$(FUZZ_CXX) $(LANGUAGE) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

$(FUZZ_PROGRAMS):
	@$(FUZZ_CXX) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBRARY) $(LIBS)

FUZZ_WANTED := $(if $(filter fuzz,$(MAKECMDGOALS)),$(FUZZ_NAMES), \
    $(patsubst fuzz-%,%,$(filter $(FUZZ_RUNS),$(MAKECMDGOALS))))
include $(patsubst %,$(FUZZ_BUILD)/%.objects,$(FUZZ_WANTED))
-include $(shell find $(FUZZ_BUILD)/obj -name '*.d' 2>/dev/null)
