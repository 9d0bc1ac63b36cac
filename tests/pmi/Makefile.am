pmi_scripts = tests/pmi/mpich.sh tests/pmi/wire.sh

TESTS += $(pmi_scripts)
EXTRA_DIST += $(pmi_scripts) tests/pmi/with_mpich.sh
