import pytest

from defer_tools_cli.authoring.staging import staged
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.system.blobs import Blob


@pytest.mark.parametrize("name", ["kettle", "../../kettle"])
def test_the_checks_see_every_file_and_nothing_stays(market, name):
    files = {".gitignore": Blob(b"run.sh\n"), "run.sh": Blob(b"#!/bin/sh\n", executable=True)}
    with staged(Marketplace.open(market), name, files, {}) as temporary:
        [plugin] = temporary.plugins
        assert plugin.name == name
        assert list_contents(plugin.tree, plugin.local_folder()).read() == files
    assert not temporary.root.exists()
