"""Stop `make` before pip does, where a pinned library has no build. This file runs on any Python 3."""

import platform
import sys


def problem(version, mac_version, machine):
    if mac_version and machine == "x86_64":
        return (
            "PyTorch has no build for an Intel Mac. Use Binder, or Linux in a container or virtual machine. "
            "On Apple silicon, use a Python built for arm64."
        )
    if mac_version and int(mac_version.split(".")[0]) < 14:
        return "PyTorch needs macOS 14 or later. Upgrade, or use Binder or Linux in a container."
    if version != (3, 14):
        return (
            "biasbook needs Python 3.14, the latest that ONNX Runtime has a build for. "
            "Install it, and run: make PYTHON=python3.14"
        )
    return None


if __name__ == "__main__":
    sys.exit(problem(sys.version_info[:2], platform.mac_ver()[0], platform.machine()))
