import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "support"))


def pytest_unconfigure(config):
    """Ends with the same line of counts as the C programs."""
    stats = config.pluginmanager.get_plugin("terminalreporter").stats

    def count(*kinds):
        return sum(len(stats.get(kind, [])) for kind in kinds)

    print(
        f"pytest: {count('passed')} passed, {count('failed', 'error')} failed, "
        f"{count('skipped')} skipped"
    )
