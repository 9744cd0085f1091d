import pytest

from rsl_fairseq.text.readers.corpus import Corpus


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Writes files, given by name with their content, and returns the rows that are read."""
    folder = tmp_path_factory.mktemp("read")

    def read(files, languages=("en", "de"), **settings):
        for name, content in files.items():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(Corpus(tuple(folder / name for name in files), languages, **settings).rows())

    return read
