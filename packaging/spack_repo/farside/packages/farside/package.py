from pathlib import Path
from typing import List

from spack_repo.builtin.build_systems.autotools import AutotoolsPackage

from spack.package import depends_on, requires, variant, version


class Farside(AutotoolsPackage):
    """A GASPI runtime with the interface of GPI-2 1.6, for shared memory, RDMA verbs, libfabric and TCP."""

    # The git checkout that holds this recipe.
    git = Path(__file__).resolve().parents[5].as_uri()

    version("main", branch="main")

    variant("verbs", default=True, description="Build the transport for RDMA networks")
    variant("ofi", default=True, description="Build the transport for Slingshot, EFA and Omni-Path")
    variant("ucc", default=False, description="Offload collectives through UCC")
    variant("fortran", default=True, description="Compile the Fortran modules")

    requires("platform=linux")

    depends_on("c", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("autoconf@2.69:", type="build")
    depends_on("automake@1.14:", type="build")
    depends_on("libtool", type="build")
    depends_on("m4", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("hwloc@2.1:")
    depends_on("pmix@4.0:")
    depends_on("xxhash@0.8:")
    depends_on("rdma-core", when="+verbs")
    depends_on("libfabric@1.17:", when="+ofi")
    depends_on("ucc@1.3:", when="+ucc")

    build_directory = "spack-build"

    def configure_args(self) -> List[str]:
        spec = self.spec
        arguments = [
            "--disable-werror",
            f"--with-hwloc={spec['hwloc'].prefix}",
            f"--with-pmix={spec['pmix'].prefix}",
            f"--with-xxhash={spec['xxhash'].prefix}",
            "--enable-fortran" if spec.satisfies("+fortran") else "--disable-fortran",
        ]
        for name, package in ("verbs", "rdma-core"), ("ofi", "libfabric"), ("ucc", "ucc"):
            if spec.satisfies(f"+{name}"):
                arguments.append(f"--with-{name}={spec[package].prefix}")
            else:
                arguments.append(f"--without-{name}")
        return arguments
