"""Where dtm keeps its own files."""

from pathlib import Path

from platformdirs import user_cache_path, user_data_path


def data_folder() -> Path:
    return user_data_path("dtm", appauthor=False)


def cache_folder() -> Path:
    return user_cache_path("dtm", appauthor=False)
