PREFIX ?= /usr/local
DEB_ARCH = $(shell dpkg --print-architecture)
DEB := $(BUILD)/deb
PORTABLE = numatop-$(VERSION)-$(shell uname -m)

# install_under(directory, prefix)
define install_under
install -D -m 755 $(PROGRAM) $1$2/bin/numatop
install -D -m 644 numatop.8 $1$2/share/man/man8/numatop.8
install -D -m 644 contrib/completion.bash $1$2/share/bash-completion/completions/numatop
install -D -m 644 -t $1$2/share/doc/numatop README.md CHANGELOG.md contrib/alerts.yml
install -D -m 644 -t $1$2/share/doc/numatop/docs docs/*.md
install -d $1$2/lib/systemd/system
for unit in numatop numatop-record; do \
    sed 's|^ExecStart=[^ ]*|ExecStart=$2/bin/numatop|' contrib/$$unit.service \
        >$1$2/lib/systemd/system/$$unit.service && chmod 644 $1$2/lib/systemd/system/$$unit.service; done
endef

ifneq ($(and $(CROSS_COMPILE),$(filter deb portable,$(MAKECMDGOALS))),)
$(error packages take this machine's libraries: make them on the architecture that they are for)
endif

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
	strip $(DEB)/root/usr/bin/numatop
	gzip -9n $(DEB)/root/usr/share/man/man8/numatop.8
	install -d $(DEB)/debian $(DEB)/root/DEBIAN && touch $(DEB)/debian/control
	depends=$$(cd $(DEB) && dpkg-shlibdeps -O root/usr/bin/numatop | cut -d= -f2- | grep .) && \
	    sed -e 's/@VERSION@/$(VERSION)/; s/@ARCH@/$(DEB_ARCH)/' -e "s#@DEPENDS@#$$depends#" \
	    packages/control.in >$(DEB)/root/DEBIAN/control
	dpkg-deb --root-owner-group --build $(DEB)/root $(BUILD)/numatop_$(VERSION)_$(DEB_ARCH).deb

# With its own loader and C library, it asks nothing of the server but a kernel.
portable: $(PROGRAM)
	rm -rf $(BUILD)/$(PORTABLE)
	install -D -s $(PROGRAM) $(BUILD)/$(PORTABLE)/lib/numatop
	ldd $(PROGRAM) | grep -o '/[^ ]*' | xargs install -t $(BUILD)/$(PORTABLE)/lib
	install -m 755 packages/portable-start $(BUILD)/$(PORTABLE)/numatop
	install -m 644 -t $(BUILD)/$(PORTABLE) README.md numatop.8
	tar -C $(BUILD) --owner=0 --group=0 -czf $(BUILD)/$(PORTABLE).tar.gz $(PORTABLE)
