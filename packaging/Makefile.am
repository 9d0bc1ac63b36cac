# The module file is written while installing, since only then are the directories final.
modulefiledir = $(datadir)/modulefiles
modulefile = $(DESTDIR)$(modulefiledir)/$(PACKAGE)/$(VERSION)
EXTRA_DIST += \
	packaging/modulefile.in \
	packaging/spack_repo/farside/packages/farside/package.py \
	packaging/spack_repo/farside/repo.yaml

install-data-local: install-modulefile
uninstall-local: uninstall-modulefile
.PHONY: install-modulefile uninstall-modulefile

install-modulefile: uninstall-modulefile
	$(MKDIR_P) "$(DESTDIR)$(modulefiledir)/$(PACKAGE)"
	sed -e 's|[@]version@|$(VERSION)|' -e 's|[@]prefix@|$(prefix)|' -e 's|[@]bindir@|$(bindir)|' \
		-e 's|[@]libdir@|$(libdir)|' -e 's|[@]includedir@|$(includedir)|' \
		-e 's|[@]mandir@|$(mandir)|' "$(srcdir)/packaging/modulefile.in" >"$(modulefile)"
	chmod 644 "$(modulefile)"

uninstall-modulefile:
	rm -f "$(modulefile)"

TESTS += tests/packaging/modulefile.test tests/packaging/spack.test
EXTRA_DIST += tests/packaging/modulefile.test tests/packaging/spack.test
