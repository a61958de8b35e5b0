# Each script test/bench/*.sh prints its rows through test/bench/rows.bash.
.PHONY: bench
bench: $(PROGRAM) workloads $(BUILD)/busy_server
	@test/bench/run $(BUILD) $(BENCH)

$(BUILD)/busy_server: $(BUILD)/obj/test/bench/busy_server.o $(LIBRARY)
	@$(CXX) $(CXXFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

# Its stand-in for the kernel must keep up with half a million samples a second.
$(BUILD)/obj/test/bench/%.o: test/bench/%.cpp $(PRECOMPILED).gch
	$(call compile_with,$(PRECOMPILED))
