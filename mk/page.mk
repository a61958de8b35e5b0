# The assembler reads the page's files, so the compiler does not list them.
$(call objects_of,ui/page/assets/assets.cpp): $(wildcard ui/page/assets/*)
