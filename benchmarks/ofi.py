"""Puts Farside and MPICH on the tcp provider of one libfabric, over loopback and without shared memory."""
import re
import subprocess
import sys

PROVIDER = dict(FI_PROVIDER="tcp", FI_TCP_IFACE="lo")
PEER = dict(PROVIDER, MPIR_CVAR_NOLOCAL="1", MPIR_CVAR_CH4_NETMOD="ofi")


def launcher_options(mpi_prefixes: list[str] | None) -> list[str]:
    """Returns gaspi_run's options that give Farside's ranks the peers' provider and libfabric."""
    libraries = set()
    for prefix in mpi_prefixes or ["/usr"]:
        listing = subprocess.run(["ldd", f"{prefix}/lib/libmpi.so"], capture_output=True, text=True).stdout
        if not (found := re.search(r"libfabric\.so\.1 => (/.*) \(0x", listing)):
            sys.exit(f"{prefix}/lib/libmpi.so does not load libfabric; give --mpi an MPICH with ch4:ofi")
        libraries.add(found[1])
    if len(libraries) > 1:
        sys.exit(f"the peers load different copies of libfabric; give one --mpi: {', '.join(sorted(libraries))}")
    # dlopen takes a loaded library of that name. LD_LIBRARY_PATH would replace hwloc and others too.
    variables = dict(PROVIDER, LD_PRELOAD=libraries.pop())
    return [word for name, value in variables.items() for word in ("-x", f"{name}={value}")]
