# The tests that need this workload skip where no javac can build it. That is asked only in the
# recipe, since `make deps test` installs javac after this file is read.
JAVA_WORKLOAD := $(BUILD)/workloads/java/Shop.class
JAVAC := javac --release 17

$(BUILD)/workloads/java/%.class: test/workloads/%.java | $(filter deps,$(MAKECMDGOALS))
	@if $(JAVAC) -version >/dev/null 2>&1; then echo "JAVAC $<"; $(JAVAC) -d $(@D) $<; fi
