# The assembler reads the page's files, so the compiler does not list them.
$(call objects_of,ui/page/assets/assets.cpp): $(wildcard ui/page/assets/*)

# A compiler cache goes by that list too, and would return an old page unless the command changed.
$(call objects_of,ui/page/assets/assets.cpp): private override CPPFLAGS += \
    -DPAGE_CHECKSUM=$(firstword $(shell cat ui/page/assets/* | cksum))
