# The monitor on a recording of a four-node guest, for machines that have one node.
# test/vm/demo makes the recording.
.PHONY: demo
demo: $(PROGRAM)
	$(PROGRAM) -i docs/demo.numatop
