"""What `init` says of a folder that it cannot write."""

import pytest

from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.starter.files import write_starter


def test_a_folder_name_that_the_system_refuses_gets_a_message(tmp_path):
    with pytest.raises(ConfigError, match="cannot be written"):
        write_starter(tmp_path / ("a" * 300), demo=False)
