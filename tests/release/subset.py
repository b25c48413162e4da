"""Comparing today's JSON with a release's. A later release may add fields, but never drop one."""

NUMBER = int | float


def assert_holds(found, expected, where="the value"):
    """Objects may have more fields than `expected`. A type stands for any value of that type."""
    if isinstance(expected, dict):
        assert isinstance(found, dict), f"{where} is {found!r}"
        for name, value in expected.items():
            assert name in found, f"{where} has lost {name!r}"
            assert_holds(found[name], value, f"{where}.{name}")
    elif isinstance(expected, list):
        assert isinstance(found, list), f"{where} is {found!r}"
        assert len(found) == len(expected), f"{where} is {found!r}"
        for number, value in enumerate(expected):
            assert_holds(found[number], value, f"{where}[{number}]")
    elif isinstance(expected, type | type(NUMBER)):
        assert isinstance(found, expected), f"{where} is {found!r}"
    else:
        assert found == expected, f"{where} is {found!r}"
