import pytest

from check_platform import problem


@pytest.mark.parametrize(
    ("machine", "message"),
    [
        (((3, 15), "", "x86_64"), "PYTHON=python3.14"),
        (((3, 13), "15.1", "arm64"), "PYTHON=python3.14"),
        (((3, 12), "14.7", "x86_64"), "Intel Mac"),
        (((3, 12), "13.6", "arm64"), "macOS 14"),
    ],
)
def test_a_machine_without_pytorch_is_told_what_to_use(machine, message):
    assert message in problem(*machine)


def test_others_go_on():
    assert problem((3, 14), "", "aarch64") is problem((3, 14), "26.0", "arm64") is None
