from typing import final

import numpy as np
from numpy.typing import NDArray

from hornbeam._core.base.memory import Owner

@final
class WordTrie(Owner):
    def __init__(self, words: bytes, scores: NDArray[np.float32]) -> None: ...
    def find(self, word: bytes) -> int: ...
