# The monitor on a recording with two nodes, for machines that have one.
.PHONY: demo demo-recording
demo: $(PROGRAM)
	$(PROGRAM) -i docs/demo.numatop

demo-recording: $(BUILD)/demo-recorder
	test/demo/make $< docs/demo.numatop

$(BUILD)/demo-recorder: $(call objects_of,test/demo/recorder.cpp $(call find_sources,test/support)) $(LIBRARY)
	@$(CXX) $(CXXFLAGS) $(LDFLAGS) -o $@ $^ -lgtest $(LIBS)
