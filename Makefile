# `make` builds build/numatop. Each job beyond compiling has its own file under mk/.
VERSION := 0.1.0
include mk/arm64.mk
BUILD ?= build
CXXFLAGS ?= -O2 -g1
# For another architecture, its tools' prefix, such as aarch64-linux-gnu-
ifdef CROSS_COMPILE
CXX := $(or $(CROSS_CXX),$(CROSS_COMPILE)g++) -Wno-psabi
WORKLOAD_CXX := $(CXX)
AR := $(CROSS_COMPILE)ar
endif
PKG_CONFIG ?= $(CROSS_COMPILE)pkg-config
MAKEFLAGS += --no-builtin-rules $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc))
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

find_sources = $(sort $(shell find $1 -name '*.cpp' 2>/dev/null))

# Each folder is compiled as one unit, which makes a whole build much quicker. SEPARATE=1 compiles
# each file alone, which suits editing.
ifeq ($(SEPARATE),)
objects_of = $(patsubst %/,$(BUILD)/obj/%/folder.o,$(sort $(dir $1)))
else
objects_of = $(patsubst %.cpp,$(BUILD)/obj/%.o,$1)
endif

LIBRARY_SOURCES := $(call find_sources,common sym intel amd power profile ui)
CLI_SOURCES := $(call find_sources,cli)
LIBRARY := $(BUILD)/libnumatop$(if $(SEPARATE),,-folders).a
PROGRAM := $(BUILD)/numatop

LANGUAGE := -std=c++20 -I. -pthread -DNUMATOP_VERSION='"$(VERSION)"'
# A new value of an enumeration must be handled wherever it is switched on.
# Designated initializers leave out the fields that keep their defaults.
WARNINGS := -Wall -Wextra -Werror=switch -Wno-missing-field-initializers $(if $(WERROR),-Werror)
# GCC for x86 clears a struct with `rep stos`, which takes longer to start than a sample to decode.
TUNING := $(shell $(CXX) -mstringop-strategy=libcall -E -xc /dev/null >/dev/null 2>&1 && \
    echo -mstringop-strategy=libcall)
COMPILE = $(CXX) $(LANGUAGE) $(WARNINGS) $(TUNING) $(CPPFLAGS) $(CXXFLAGS) -MMD -MP

# Most libraries are linked statically: loading them costs more than a short command takes.
# libstdc++ must not be: the shared C++ libraries load their own, and two copies corrupt the heap.
ABSEIL = $(shell $(PKG_CONFIG) --libs absl_flat_hash_map absl_flat_hash_set absl_strings absl_btree)
LIBS = -Wl,--as-needed \
    -Wl,-Bstatic -Wl,--start-group $(ABSEIL) -Wl,--end-group -liberty -ldeflate -lunistring -lzstd \
    -levent_extra -levent_core -lnuma -lncursesw -ltinfo -llzma -Wl,-Bdynamic -lelf -lfmt -lz -lZydis -lsimdjson \
    -lprometheus-cpp-core -ldl -pthread

.PHONY: all run clean
all: $(PROGRAM)

run: $(PROGRAM)
	$(PROGRAM)

clean:
	rm -rf $(BUILD)

$(PROGRAM): $(call objects_of,$(CLI_SOURCES)) $(LIBRARY)
	$(CXX) $(CXXFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(LIBRARY): $(call objects_of,$(LIBRARY_SOURCES))
	@rm -f $@
	@$(AR) qcsT $@ $^

# Parsing the standard headers is most of a small file's compile time, so it is done once.
PRECOMPILED := $(BUILD)/precompiled/product.h
$(BUILD)/precompiled/%.h.gch: mk/precompiled/%.h
	@mkdir -p $(@D)
	@cp $< $(basename $@)
	@$(COMPILE) $(EXTRA_FLAGS) -x c++-header -c -o $@ $<

# compile_with(precompiled header, flags)
define compile_with
@mkdir -p $(@D)
@echo "CXX $(<:$(BUILD)/obj/%folder.cpp=%)"
@$(COMPILE) $2 -fpch-preprocess -include $1 -c -o $@ $<
endef

$(BUILD)/obj/%.o: %.cpp $(PRECOMPILED).gch
	$(call compile_with,$(PRECOMPILED))

# The folder's own time changes when a file is added or removed.
$(BUILD)/obj/%/folder.cpp: %/.
	@mkdir -p $(@D)
	@printf '#include "%s"\n' $(sort $(wildcard $*/*.cpp)) >$@

# GCC takes an included source for a header, in which private types would be a mistake.
FOLDER_FLAGS = $(if $(findstring clang,$(CXX)),,-Wno-subobject-linkage)
$(BUILD)/obj/%/folder.o: $(BUILD)/obj/%/folder.cpp $(PRECOMPILED).gch
	$(call compile_with,$(PRECOMPILED),$(FOLDER_FLAGS))

include $(filter-out mk/arm64.mk,$(sort $(wildcard mk/*.mk)))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
