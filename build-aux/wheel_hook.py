"""Builds the library and the command for a wheel, in a temporary copy of the tree."""

import os
import platform
import re
import shutil
import subprocess
import sysconfig
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NEEDS = (
    "building gemmill takes these, by their names on Debian: build-essential m4 autoconf automake "
    "libtool pkg-config libjansson-dev libcsv-dev libmagic-dev"
)

# What the command links besides the C library, with the packages that have each one's notices on
# Debian and on Red Hat. The last four are libmagic's own, as far as it was built with them.
# pyproject.toml names the licence of each.
CARRIED = {
    "jansson": ("libjansson[0-9]*", "jansson"),
    "csv": ("libcsv[0-9]*", "libcsv"),
    "gomp": ("libgomp[0-9]*", "libgcc"),
    "magic": ("libmagic[0-9]*", "file-libs"),
    "z": ("zlib1g", "zlib*"),
    "bz2": ("libbz2-[0-9]*", "bzip2-libs"),
    "lzma": ("liblzma[0-9]*", "xz-libs"),
    "zstd": ("libzstd[0-9]*", "libzstd"),
}

# The same for m4, which links this library on older systems, such as Ubuntu 22.04.
SIGSEGV = ("libsigsegv[0-9]*", "libsigsegv")


def run(folder: Path, *command: str) -> str:
    try:
        return subprocess.check_output(command, cwd=folder, stderr=subprocess.STDOUT, text=True)
    except FileNotFoundError:
        raise SystemExit(f"{command[0]} is missing; {NEEDS}") from None
    except subprocess.CalledProcessError as failure:
        advice = "" if command[0] == "make" else f". If it lacks something: {NEEDS}"
        raise SystemExit(f"{failure.output[-4000:]}\n{command[0]} failed{advice}") from None


def unconfigure(tree: Path) -> None:
    """configure refuses a tree that was configured in place, and make would reuse its objects."""
    if (tree / "Makefile").exists():
        run(tree, "make", "--old-file=Makefile", "distclean")
    (tree / "config.status").unlink(missing_ok=True)


def notices_of(on_debian: str, on_red_hat: str) -> dict[str, Path]:
    """Where Debian and Red Hat keep a package's notices, with the licences that they refer to."""
    debian = sorted(Path("/usr/share/doc").glob(f"{on_debian}/copyright"))[:1]
    found = {each.name: each for each in debian}
    found.update((each.name, each) for each in Path("/usr/share/licenses").glob(f"{on_red_hat}/*"))
    for notice in debian:
        for licence in re.findall(r"\bL?GPL-\d(?:\.\d)?", notice.read_text("utf-8")):
            found[licence] = Path("/usr/share/common-licenses", licence)
    return {name: path.resolve() for name, path in found.items() if path.is_file()}


def carried_libraries(program: Path, packages: Mapping[str, tuple[str, str]]) -> dict[str, Path]:
    """By their places in the package. A library whose notice cannot be found is left out."""
    linked = run(program.parent, "ldd", str(program))
    files = {}
    for name in packages:
        match = re.search(rf"(lib{name}\.so\S*) => (/\S+)", linked)
        notices = notices_of(*packages[name])
        if match and notices:
            files[f"bin/lib/{match[1]}"] = Path(match[2])
            files.update((f"bin/lib/{name}-notices/{each}", notices[each]) for each in notices)
    return files


M4_NOTICE = """\
gemmill-m4 is {version}, a separate program that gemmill runs.
It is free software under the GNU General Public License, version 3 or later, with no warranty.
This is an unchanged copy of the binary in {system}.
GNU's own release: https://ftp.gnu.org/gnu/m4/m4-{release}.tar.xz

"""


def source_of(tree: Path, on_debian: str, on_red_hat: str) -> str:
    """A line that says where an installed package's source is, with the distribution's patches."""
    if Path("/usr/share/doc/m4/copyright").exists():
        fields = "--showformat=${source:Package} ${source:Version}\n"
        name, version, *_ = run(tree, "dpkg-query", "--show", fields, on_debian).split()
        pages = {
            "debian": f"https://snapshot.debian.org/package/{name}/{version}/",
            "ubuntu": f"https://launchpad.net/ubuntu/+source/{name}/{version}",
        }
        system = platform.freedesktop_os_release()["ID"]
        place = pages.get(system, f"apt-get source {name}={version}")
    else:
        fields = "%{NAME} %{EVR} %{SOURCERPM}\n"
        name, version, file, *_ = run(tree, "rpm", "-q", "--qf", fields, on_red_hat).split()
        place = f"{file}, from dnf download --source {name}-{version}"
    return f"The source of {name} {version}, with its patches and build rules: {place}\n"


def carried_m4(tree: Path, program: Path = Path("/usr/bin/m4")) -> dict[str, Path]:
    """The distribution's m4, which suits every system that the rest of the build does.

    Its licence allows no copy without a pointer to the source, so another build is left out.
    """
    notices = notices_of("m4", "m4")
    if not (program.exists() and notices):
        warnings.warn(
            "m4 is not from a Debian or Red Hat package, so the wheel lacks it", stacklevel=1
        )
        return {}
    version = run(tree, str(program), "--version").partition("\n")[0]
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    text = M4_NOTICE.format(version=version, system=system, release=version.split()[-1])
    text += source_of(tree, "m4", "m4")
    files = carried_libraries(program, {"sigsegv": SIGSEGV})
    if files:
        text += source_of(tree, *SIGSEGV)
    notices["SOURCE"] = tree / "m4-source"
    notices["SOURCE"].write_text(text)
    notices.update({each.name: each for each in Path("/usr/share/common-licenses").glob("GPL-3")})
    files |= {f"bin/m4-notices/{name}": notice for name, notice in notices.items()}
    return files | {"bin/gemmill-m4": program}


class NativeParts(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise SystemExit(
                "for an editable gemmill: make -C build python, and put build/site on PYTHONPATH"
            )
        self._scratch = tempfile.TemporaryDirectory(prefix="gemmill-wheel-")
        tree = Path(self._scratch.name) / "tree"
        shutil.copytree(self.root, tree, ignore=shutil.ignore_patterns(".*", "build", "dist"))
        unconfigure(tree)
        if not (tree / "configure").exists():
            run(tree, "autoreconf", "--install")
        build = tree / "build"
        build.mkdir()
        flags = os.environ.get("CFLAGS", "-O2")
        # RPATH also serves the libraries that libmagic needs; RUNPATH, only the command's own.
        linking = os.environ.get("LDFLAGS", "") + " -Wl,--disable-new-dtags"
        run(build, "../configure", "--disable-static", f"CFLAGS={flags}", f"LDFLAGS={linking}")
        run(build, "make", f"-j{len(os.sched_getaffinity(0))}", "python")
        package = build / "site" / "gemmill"
        carried = carried_libraries(package / "bin" / "gemmill", CARRIED) | carried_m4(tree)
        for place, source in carried.items():
            (package / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, package / place)
        for part in ("bin", "libgemmill.so", "libgemmill-emulated.so"):
            build_data["force_include"][str(package / part)] = f"gemmill/{part}"
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + re.sub(r"\W", "_", sysconfig.get_platform())

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
