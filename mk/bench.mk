# Each script test/bench/*.sh prints its rows through test/bench/rows.bash.
.PHONY: bench
bench: $(PROGRAM) workloads
	@test/bench/run $(BUILD) $(BENCH)
