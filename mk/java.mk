# The tests that need this workload skip where there is no javac.
JAVA_WORKLOAD := $(if $(shell command -v javac),$(BUILD)/workloads/java/Shop.class)

$(BUILD)/workloads/java/%.class: test/workloads/%.java
	@echo "JAVAC $<"
	@javac --release 17 -d $(@D) $<
