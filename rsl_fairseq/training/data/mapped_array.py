"""A `.npy` file that loader workers open for themselves."""

from typing import Any

import numpy as np


class MappedArray:
    """A memory-mapped array that is pickled as its path. numpy would pickle all its content."""

    def __init__(self, path: str) -> None:
        self.path, self._array = path, np.load(path, mmap_mode="r")
        self.shape = self._array.shape

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return MappedArray, (self.path,)

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, index: Any) -> Any:
        return self._array[index]
