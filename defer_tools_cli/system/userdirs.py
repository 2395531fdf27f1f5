"""Where dtm keeps its own files."""

from pathlib import Path


def data_folder() -> Path:
    from platformdirs import user_data_path

    return user_data_path("dtm", appauthor=False)


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("dtm", appauthor=False)
