"""A pytest plugin for scripts/test-quick. It drops the tests that need Paddle or the jar."""

_SLOW_FIXTURES = {"paddle_python", "scull"}


def _is_quick(test):
    return _SLOW_FIXTURES.isdisjoint(test.fixturenames) and not test.get_closest_marker("paddle")


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[test for test in items if not _is_quick(test)])
    items[:] = filter(_is_quick, items)
