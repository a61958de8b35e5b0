PREFIX ?= /usr/local
TARGET = $(shell $(CXX) -dumpmachine)
DEB_ARCH = $(shell dpkg-architecture -t$(TARGET) -qDEB_HOST_ARCH 2>/dev/null)
DEB := $(BUILD)/deb
PORTABLE = numatop-$(VERSION)-$(firstword $(subst -, ,$(TARGET)))
# Capstone is loaded when it is first needed, so the program does not name it.
CAPSTONE_MAJOR = $(firstword $(subst ., ,$(shell $(PKG_CONFIG) --modversion capstone)))
# dpkg does not know the unpacked libraries.
SHLIBDEPS_FLAGS = $(if $(SYSROOT),-L$(SYSROOT)/../shlibs -l$(SYSROOT)/usr/lib/$(TARGET) \
    --ignore-missing-info --warnings=0)

# install_under(directory, prefix)
define install_under
install -D -m 755 $(PROGRAM) $1$2/bin/numatop
install -D -m 644 numatop.8 $1$2/share/man/man8/numatop.8
install -D -m 644 contrib/completion.bash $1$2/share/bash-completion/completions/numatop
install -D -m 644 -t $1$2/share/doc/numatop README.md CHANGELOG.md contrib/alerts.yml
install -D -m 644 -t $1$2/share/doc/numatop/docs docs/*
install -d $1$2/lib/systemd/system
for unit in numatop numatop-record; do \
    sed 's|^ExecStart=[^ ]*|ExecStart=$2/bin/numatop|' contrib/$$unit.service \
        >$1$2/lib/systemd/system/$$unit.service && chmod 644 $1$2/lib/systemd/system/$$unit.service; done
endef

.PHONY: install uninstall deb portable
install: $(PROGRAM)
	$(call install_under,$(DESTDIR),$(PREFIX))

uninstall:
	cd $(DESTDIR)$(PREFIX) && rm -rf bin/numatop share/man/man8/numatop.8 share/doc/numatop \
	    share/bash-completion/completions/numatop lib/systemd/system/numatop.service \
	    lib/systemd/system/numatop-record.service

# dpkg-shlibdeps wants a debian/control to stand in, though it reads nothing from it.
deb: $(PROGRAM)
	rm -rf $(DEB)
	$(call install_under,$(DEB)/root,/usr)
	$(CROSS_COMPILE)strip $(DEB)/root/usr/bin/numatop
	gzip -9n $(DEB)/root/usr/share/man/man8/numatop.8
	install -d $(DEB)/debian $(DEB)/root/DEBIAN && touch $(DEB)/debian/control
	depends=$$(cd $(DEB) && DEB_HOST_ARCH=$(DEB_ARCH) \
	    dpkg-shlibdeps $(SHLIBDEPS_FLAGS) -O root/usr/bin/numatop | cut -d= -f2- | grep .) && \
	    sed -e 's/@VERSION@/$(VERSION)/; s/@ARCH@/$(DEB_ARCH)/' \
	    -e "s#@DEPENDS@#$$depends, libcapstone$(CAPSTONE_MAJOR)#" \
	    packages/control.in >$(DEB)/root/DEBIAN/control
	dpkg-deb --root-owner-group --build $(DEB)/root $(BUILD)/numatop_$(VERSION)_$(DEB_ARCH).deb

# With its own loader and C library, it asks nothing of the server but a kernel.
portable: $(PROGRAM)
	rm -rf $(BUILD)/$(PORTABLE)
	install -D -s --strip-program=$(CROSS_COMPILE)strip $(PROGRAM) $(BUILD)/$(PORTABLE)/lib/numatop
	libraries=$$(packages/libraries $(PROGRAM) libcapstone.so.$(CAPSTONE_MAJOR) $(CXX)) && \
	    install -t $(BUILD)/$(PORTABLE)/lib $$libraries
	install -m 755 packages/portable-start $(BUILD)/$(PORTABLE)/numatop
	install -m 644 -t $(BUILD)/$(PORTABLE) README.md numatop.8
	tar -C $(BUILD) --owner=0 --group=0 -czf $(BUILD)/$(PORTABLE).tar.gz $(PORTABLE)
