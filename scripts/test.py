"""Run the tests in an environment of their own. Other arguments go to pytest.

Needs only Python and pip. On Debian and its kin it also installs Xvfb and Qt's libraries.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

DEBIAN_PACKAGES = """
    xvfb xauth xdotool fonts-dejavu-core libgl1 libegl1 libgl1-mesa-dri libglx-mesa0 libdbus-1-3
    libfontconfig1 libglib2.0-0 libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-image0
    libxcb-keysyms1 libxcb-randr0 libxcb-render-util0 libxcb-shape0 libxcb-xfixes0 libxcb-xinerama0
"""
CHECKS = (
    ["ruff", "check", "."],
    ["ruff", "format", "--check", "."],
    ["mypy"],
    ["lint-imports"],
    ["npe2", "validate", "napari-topicseg", "--imports"],
)


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--pyqt5", action="store_true", help="the GUI tests, on PyQt5 and napari 0.9"
    )
    parser.add_argument("--deep", action="store_true", help="also install torch and test DINOv2")
    parser.add_argument("--lint", action="store_true", help="also check style, types and manifest")
    parser.add_argument(
        "--system-packages", action="store_true", help="only install Xvfb and Qt's libraries"
    )
    options, pytest_arguments = parser.parse_known_args()
    version = (ROOT / ".python-version").read_text("utf-8").strip()
    if sysconfig.get_python_version() != version:
        python = shutil.which(f"python{version}")
        if not python:
            sys.exit(f"The tests need Python {version}. Run this script with it.")
        return run([python, Path(__file__).resolve(), *sys.argv[1:]])
    if options.pyqt5 and not pyqt5_has_a_wheel():
        print(f"Skipped: PyQt5 has no wheel for {platform.system()} on {platform.machine()}.")
        return 0
    install_debian_packages()
    if options.system_packages:
        return 0

    binding = "pyqt5" if options.pyqt5 else "pyqt6"
    extras = [binding, "cluster", "formats", "test"] + ["lint"] * options.lint
    extras += ["deep", "test-deep"] * options.deep
    requirements = ["--editable", f".[{','.join(extras)}]"]
    programs = make_environment(ROOT / f".venv-test-{binding}", requirements)

    chosen = ["-m", "gui"] if options.pyqt5 else ["--numprocesses=2", "--dist=loadgroup"]
    pytest = ["python", "-m", "pytest", *chosen, *pytest_arguments]
    commands = [*CHECKS * options.lint, pytest]
    failed = [command for command in commands if run_in(programs, binding, command)]
    for command in failed:
        print("Failed:", *command)
    return 1 if failed else 0


def pyqt5_has_a_wheel():
    return sys.platform == "darwin" or platform.machine().lower() in ("x86_64", "amd64")


def install_debian_packages():
    if sys.platform != "linux" or not shutil.which("apt-get"):
        return
    install = ["apt-get", "install", "--yes", "--quiet", "--no-upgrade", "--no-install-recommends"]
    install += DEBIAN_PACKAGES.split()
    plan = subprocess.run([*install, "--simulate"], capture_output=True, check=False)
    if plan.returncode == 0 and b"\nInst " not in plan.stdout:
        return
    print("Installing Xvfb and Qt's libraries, which needs root.")
    as_root = ["env", "DEBIAN_FRONTEND=noninteractive"]
    if os.geteuid() != 0:
        as_root.insert(0, "sudo")
    if shutil.which(as_root[0]):
        run([*as_root, "apt-get", "update", "--quiet"])
        if run([*as_root, *install]) == 0:
            return
    print("That failed. If the GUI tests do too, run this as root:", *install)


def make_environment(folder, requirements):
    """Install into `folder`, unless that was done already, and return its folder of programs."""
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    project = (ROOT / "pyproject.toml").read_text("utf-8")
    wanted = f"{sys.version}\n{ROOT}\n{requirements}\n{project}"
    receipt = folder / "installed.txt"
    if receipt.exists() and receipt.read_text("utf-8") == wanted:
        return programs
    # Debian's Python can't put pip in a new environment, but its own pip can reach into one.
    own_pip = find_spec("ensurepip") is not None
    if not (receipt.exists() and receipt.read_text("utf-8").startswith(sys.version)):
        venv.create(folder, clear=True, with_pip=own_pip, symlinks=os.name != "nt")
    python = shutil.which("python", path=programs)
    pip = [python, "-m", "pip"] if own_pip else [sys.executable, "-m", "pip", "--python", python]
    if run([*pip, "install", "--quiet", "--no-compile", *requirements]):
        sys.exit(f"pip failed, for the reason above. To start afresh, delete {folder}.")
    receipt.write_text(wanted, "utf-8")
    return programs


def run_in(programs, binding, command):
    """Run one of the environment's programs. pytest gets a virtual screen where there is Xvfb."""
    variables = os.environ | {
        "PATH": f"{programs}{os.pathsep}{os.environ.get('PATH', '')}",
        "PYTEST_QT_API": binding,
        "QT_API": binding,
    }
    # pip compiled nothing, and the tests start Python many times.
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [shutil.which(command[0], path=programs), *command[1:]]
    if "pytest" in command and sys.platform == "linux" and shutil.which("xvfb-run"):
        # Also on a desktop: the tests move the mouse, and it shouldn't be the user's.
        screen = "--server-args=-screen 0 1920x1200x24 -noreset"
        command = ["xvfb-run", "--auto-servernum", screen, *command]
        variables["QT_QPA_PLATFORM"] = "xcb"
        variables.pop("WAYLAND_DISPLAY", None)
    return run(command, variables)


def run(command, variables=None):
    print("+", *command, flush=True)
    return subprocess.run(command, cwd=ROOT, env=variables, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
