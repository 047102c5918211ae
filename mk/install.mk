# `make install`, `uninstall`, `dist`, `deb` and `wheel`. The installed tree can be moved: the command finds its
# libraries by its own place.
# PREFIX and DESTDIR may hold spaces, so they appear in recipes only, and always in quotes.
PREFIX ?= /usr/local
INSTALL_ROOT = $(DESTDIR)$(PREFIX)
DEB_ROOT := $(BUILD)/deb
DEB_ARCHITECTURE = $(shell dpkg --print-architecture)
DEB_COPYRIGHT := $(DEB_ROOT)/usr/share/doc/asynccheck/copyright
# The packages whose code is inside our binaries. Their licences ask that their notices go with it.
EMBEDDED_PACKAGES := nlohmann-json3-dev libzstd-dev liblz4-dev libxxhash-dev uthash-dev
EMBEDDED_NOTICES = for package in $(EMBEDDED_PACKAGES); do \
	printf '\n==== The binaries include code from %s, under these terms ====\n\n' $$package && \
	cat /usr/share/doc/$$package/copyright || exit; done
# newest_glibc(FOLDERS) is a command that prints the version which their binaries need.
newest_glibc = find $(1) -type f -exec objdump -p {} + | sed -n 's/.*GLIBC_\([0-9.]*\)$$/\1/p' | sort -V | tail -n 1
WHEEL_FOLDER := $(BUILD)
WHEEL_ROOT := $(BUILD)/wheel
WHEEL_PACKAGE := $(WHEEL_ROOT)/asynccheck
WHEEL_INFO := $(WHEEL_ROOT)/asynccheck-$(VERSION).dist-info

# Each is SOURCE:PLACE, the place being under the prefix.
INSTALLED_PROGRAMS = $(BUILD)/asynccheck:bin/asynccheck $(VIRTUAL_SMI):lib/asynccheck/virtual/bin/nvidia-smi
INSTALLED_FILES = \
	$(BUILD)/libasynccheck.so:lib/asynccheck/libasynccheck.so \
	$(foreach file,$(VIRTUAL_LIBRARIES) $(VIRTUAL_LINKED),$(file):lib/asynccheck/virtual/$(notdir $(file))) \
	include/asynccheck.h:include/asynccheck.h \
	$(BUILD)/asynccheck.1:share/man/man1/asynccheck.1 \
	$(BUILD)/completion.bash:share/bash-completion/completions/asynccheck \
	$(foreach file,pytest_asynccheck.py pyproject.toml,tools/pytest/$(file):share/asynccheck/pytest/$(file)) \
	$(foreach file,$(wildcard README.md CHANGELOG.md LICENSE docs/*.*),$(file):share/doc/asynccheck/$(file))
# For LD_PRELOAD=libasynccheck.so. The stand-ins for NVIDIA's libraries must stay off the loader's path.
INSTALLED_LINK := lib/libasynccheck.so
OWN_FOLDERS := lib/asynccheck/virtual/bin lib/asynccheck/virtual lib/asynccheck share/asynccheck/pytest share/asynccheck \
	share/doc/asynccheck/docs share/doc/asynccheck

.PHONY: install uninstall dist deb wheel
install: all
	for pair in $(INSTALLED_PROGRAMS); do install -D -m 755 "$${pair%:*}" "$(INSTALL_ROOT)/$${pair##*:}" || exit; done
	for pair in $(INSTALLED_FILES); do install -D -m 644 "$${pair%:*}" "$(INSTALL_ROOT)/$${pair##*:}" || exit; done
	ln -sf asynccheck/libasynccheck.so "$(INSTALL_ROOT)/$(INSTALLED_LINK)"

uninstall:
	for pair in $(INSTALLED_PROGRAMS) $(INSTALLED_FILES) $(INSTALLED_LINK); do rm -f "$(INSTALL_ROOT)/$${pair##*:}"; done
	rm -rf "$(INSTALL_ROOT)/share/asynccheck/pytest/__pycache__"
	for folder in $(OWN_FOLDERS); do \
		[ ! -d "$(INSTALL_ROOT)/$$folder" ] || rmdir --ignore-fail-on-non-empty "$(INSTALL_ROOT)/$$folder"; \
	done

# The source, as committed.
dist:
	@mkdir -p $(BUILD)
	git archive --prefix=asynccheck-$(VERSION)/ -o $(BUILD)/asynccheck-$(VERSION).tar.gz HEAD

deb: all
	rm -rf $(DEB_ROOT)
	umask 022 && $(MAKE) --no-print-directory install DESTDIR=$(DEB_ROOT) PREFIX=/usr
	find $(DEB_ROOT)/usr/bin $(DEB_ROOT)/usr/lib -type f -exec strip --strip-unneeded {} +
	gzip -9n $(DEB_ROOT)/usr/share/man/man1/asynccheck.1
	mv $(DEB_ROOT)/usr/share/doc/asynccheck/LICENSE $(DEB_COPYRIGHT)
	$(EMBEDDED_NOTICES) >> $(DEB_COPYRIGHT)
	install -d -m 755 $(DEB_ROOT) $(DEB_ROOT)/DEBIAN
	glibc=$$($(call newest_glibc,$(DEB_ROOT)/usr/bin $(DEB_ROOT)/usr/lib)) && \
	sed -e 's/@VERSION@/$(VERSION)/' -e 's/@ARCHITECTURE@/$(DEB_ARCHITECTURE)/' -e "s/@GLIBC@/$$glibc/" \
		-e "s/@SIZE@/$$(du -sk $(DEB_ROOT)/usr | cut -f 1)/" packaging/control.in > $(DEB_ROOT)/DEBIAN/control
	dpkg-deb --root-owner-group -Zgzip --build $(DEB_ROOT) $(BUILD)/asynccheck_$(VERSION)_$(DEB_ARCHITECTURE).deb

wheel: all
	rm -rf $(WHEEL_ROOT) $(WHEEL_FOLDER)/asynccheck-*.whl
	$(MAKE) --no-print-directory install DESTDIR=$(WHEEL_PACKAGE) PREFIX=
	rm $(WHEEL_PACKAGE)/$(INSTALLED_LINK)
	find $(WHEEL_PACKAGE)/bin $(WHEEL_PACKAGE)/lib -type f -exec strip --strip-unneeded {} +
	cp tools/python/asynccheck/*.py $(WHEEL_PACKAGE)
	cp tools/pytest/pytest_asynccheck.py $(WHEEL_ROOT)
	install -D -m 644 LICENSE $(WHEEL_INFO)/licenses/LICENSE
	$(EMBEDDED_NOTICES) >> $(WHEEL_INFO)/licenses/LICENSE
	cp packaging/entry_points.txt $(WHEEL_INFO)
	sed 's/@VERSION@/$(VERSION)/' packaging/METADATA.in | cat - README.md > $(WHEEL_INFO)/METADATA
	glibc=$$($(call newest_glibc,$(WHEEL_PACKAGE)/bin $(WHEEL_PACKAGE)/lib) | cut -d . -f 2) && \
	printf 'Wheel-Version: 1.0\nGenerator: make\nRoot-Is-Purelib: false\nTag: py3-none-manylinux_2_%s_x86_64\n' $$glibc \
		> $(WHEEL_INFO)/WHEEL
	python3 -m wheel pack --dest-dir $(WHEEL_FOLDER) $(WHEEL_ROOT)
