# Each folder under test/unit, test/system and test/vm is one GoogleTest program, build/test/KIND/NAME.
# Each file in test/workloads is one program, build/workloads/NAME.
TEST_FOLDERS := $(patsubst %/,%,$(sort $(dir $(wildcard test/unit/*/*.cpp test/system/*/*.cpp test/vm/*/*.cpp))))
TEST_PROGRAMS := $(addprefix $(BUILD)/,$(TEST_FOLDERS))
GUEST_PROGRAMS := $(filter $(BUILD)/test/vm/%,$(TEST_PROGRAMS))
UNIT_PROGRAMS := $(filter $(BUILD)/test/unit/%,$(TEST_PROGRAMS))
HOST_PROGRAMS := $(filter-out $(GUEST_PROGRAMS),$(TEST_PROGRAMS))
SUPPORT := $(BUILD)/libtestsupport$(if $(SEPARATE),,-folders).a
WORKLOADS := $(patsubst test/workloads/%.cpp,$(BUILD)/workloads/%,$(wildcard test/workloads/*.cpp))
WORKLOADS += $(JAVA_WORKLOAD)
TEST_PRECOMPILED := $(BUILD)/precompiled/test.h
# Optimizing GoogleTest's macros triples the compile time and gains nothing.
TEST_FLAGS := -O0

.PHONY: test test-host test-unit test-programs unit-programs workloads
workloads: $(WORKLOADS)
unit-programs: $(PROGRAM) $(UNIT_PROGRAMS)
test-programs: $(PROGRAM) $(TEST_PROGRAMS) $(WORKLOADS)

test: test-programs
	@test/run $(BUILD) $(TEST_PROGRAMS)

test-host: $(PROGRAM) $(HOST_PROGRAMS) $(WORKLOADS)
	@test/run $(BUILD) $(HOST_PROGRAMS)

test-unit: unit-programs
	@test/run $(BUILD) $(UNIT_PROGRAMS)

# `make test` boots Linux 6.1. These run the guest's tests alone.
GUEST_TARGETS := test-guest-6.1 test-guest-6.12
.PHONY: $(GUEST_TARGETS)
$(GUEST_TARGETS): test-guest-%: $(PROGRAM) $(GUEST_PROGRAMS) $(WORKLOADS)
	@GUEST_KERNEL=$* test/run $(BUILD) $(GUEST_PROGRAMS)

$(TEST_PRECOMPILED).gch: EXTRA_FLAGS := $(TEST_FLAGS)

$(BUILD)/obj/test/%.o: test/%.cpp $(TEST_PRECOMPILED).gch
	$(call compile_with,$(TEST_PRECOMPILED),$(TEST_FLAGS))

$(BUILD)/obj/test/%/folder.o: $(BUILD)/obj/test/%/folder.cpp $(TEST_PRECOMPILED).gch
	$(call compile_with,$(TEST_PRECOMPILED),$(TEST_FLAGS) $(FOLDER_FLAGS))

$(SUPPORT): $(call objects_of,$(call find_sources,test/support))
	@rm -f $@
	@$(AR) qcsT $@ $^

$(TEST_PROGRAMS): $(BUILD)/%: $$(call objects_of,$$(call find_sources,$$*)) $(SUPPORT) $(LIBRARY)
	@mkdir -p $(@D)
	@$(CXX) $(CXXFLAGS) $(LDFLAGS) -o $@ $^ -lgmock_main -lgmock -lgtest -lrapidcheck -lpfm $(LIBS)

# Workloads are built as distributions build programs, whatever compiler the product gets.
WORKLOAD_CXX ?= g++
WORKLOAD_FLAGS = $(if $(filter aarch64%,$(shell $(WORKLOAD_CXX) -dumpmachine)),-mbranch-protection=standard)
$(BUILD)/workloads/%: test/workloads/%.cpp $(wildcard test/workloads/*.h)
	@mkdir -p $(@D)
	@echo "CXX $<"
	@$(WORKLOAD_CXX) $(LANGUAGE) $(WARNINGS) $(WORKLOAD_FLAGS) -O2 -g -fomit-frame-pointer -c -o $@.o $<
	@$(WORKLOAD_CXX) -o $@ $@.o -Wl,--as-needed -lnuma -pthread
