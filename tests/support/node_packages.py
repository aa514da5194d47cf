"""The bots' Node packages, for a test whose cache must be its own."""

from stacks.node import installed_package
from tests.support.panel import TEST_CACHE
from tests.support.sandbox import node_launch


def lend_packages(cache):
    """Links them into `cache`, which saves installing them twice. Returns the folder for NODE_PATH."""
    node_launch("any.js")
    packages = installed_package(TEST_CACHE, "")
    (link := installed_package(cache, "").parent).parent.mkdir(parents=True)
    link.symlink_to(packages.parent)
    return packages
