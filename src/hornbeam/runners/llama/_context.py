"""A llama.cpp context of our own, so that the caller's is left as it is."""

import ctypes
import weakref
from typing import Any

import llama_cpp as cpp
import numpy as np
from numpy.typing import NDArray

from hornbeam.runners.llama._log import guarded_log
from hornbeam.runners.llama._model import architecture, cell_range, weights

_CACHE_IS_FULL = 1


class Context:
    """Sequences in one cache, which grows when it is full. A cell of it holds one token."""

    def __init__(self, llm: cpp.Llama, sequences: int) -> None:
        self._llm, self._settings = llm, _settings(llm, sequences)
        self._batch = _Batch(self._settings.n_batch)
        self._fewest_cells, self._most_cells = cell_range(llm)
        self._handle: Any = None

    def open(self, cells: int) -> None:
        self._settings.n_ctx = int(min(max(cells, self._fewest_cells), self._most_cells))
        with guarded_log():
            self._handle = cpp.llama_init_from_model(weights(self._llm), self._settings)
            # This also frees it if an interrupt comes just as it is being closed.
            self._free = weakref.finalize(self, _free, self._llm, self._handle)
            self._free.atexit = False  # a daemon thread may be using it
            if not self._handle:
                raise MemoryError(
                    f"llama.cpp could not make a cache for {self._settings.n_ctx:,} tokens; "
                    "run fewer prompts at once"
                )
            self._apply_lora()

    def close(self) -> None:
        if self._handle:
            with guarded_log():
                self._free()

    def fork(self, sequence: int, copy: int) -> None:
        """The copy shares the cells; nothing is moved."""
        cpp.llama_memory_seq_cp(cpp.llama_get_memory(self._handle), sequence, copy, -1, -1)

    def drop(self, sequence: int) -> None:
        cpp.llama_memory_seq_rm(cpp.llama_get_memory(self._handle), sequence, -1, -1)

    def decode(self, entries: NDArray[Any], outputs: int) -> NDArray[np.float32]:
        """Run `[3, n]` tokens, positions and sequences. Return the logits of the last `outputs`."""
        size, count = cpp.llama_n_batch(self._handle), entries.shape[1]
        # A longer batch would abort the process. The short one goes first, so that the last holds
        # all the outputs.
        for end in reversed(range(count, 0, -size)):
            wanted = outputs if end == count else 0
            batch = self._batch.fill(entries[:, max(0, end - size) : end], wanted)
            with guarded_log():
                while (status := cpp.llama_decode(self._handle, batch)) == _CACHE_IS_FULL:
                    self._grow()
            if status:
                raise RuntimeError(f"llama.cpp could not run the model: llama_decode gave {status}")
        logits = cpp.llama_get_logits(self._handle)
        # A view could outlive the context in a traceback, and crash whatever prints that.
        return np.ctypeslib.as_array(logits, (outputs, self._llm.n_vocab())).copy()

    def _apply_lora(self) -> None:
        """An adapter is set on a context, not on the weights."""
        adapter: Any = self._llm._lora_adapter
        if adapter:
            adapters = (cpp.llama_adapter_lora_p_ctypes * 1)(adapter)
            scales = (ctypes.c_float * 1)(self._llm.lora_scale)
            if cpp.llama_set_adapters_lora(self._handle, adapters, 1, scales):
                raise RuntimeError(f"llama.cpp could not apply {self._llm.lora_path}")

    def _grow(self) -> None:
        """Move to a cache of twice the size. Cells that were shared stay so."""
        cells = cpp.llama_n_ctx(self._handle)
        if cells >= self._most_cells:
            raise ValueError(
                f"prompts and outputs together need more than {cells:,} tokens, and with a larger "
                f"cache this {architecture(self._llm)} model scores differently (LongRoPE); "
                f"run fewer prompts at once, or load it with n_ctx above {cells:,}"
            )
        state = (ctypes.c_uint8 * cpp.llama_state_get_size(self._handle))()
        size = cpp.llama_state_get_data(self._handle, state, len(state))
        self.close()
        self.open(2 * cells)
        if not size or cpp.llama_state_set_data(self._handle, state, size) != size:
            raise RuntimeError(f"llama.cpp could not enlarge its cache of {cells:,} tokens")


def _free(llm: cpp.Llama, handle: Any) -> None:
    if handle and llm.model:  # freeing a context reads its model
        cpp.llama_free(handle)


def _settings(llm: cpp.Llama, sequences: int) -> Any:
    """The caller's settings, but for those that beams need."""
    settings = cpp.llama_context_params.from_buffer_copy(llm.context_params)
    settings.n_threads = cpp.llama_n_threads(llm.ctx)
    settings.n_threads_batch = cpp.llama_n_threads_batch(llm.ctx)
    settings.n_seq_max = sequences
    settings.n_batch = max(settings.n_batch, sequences)
    settings.n_ubatch = max(settings.n_ubatch, sequences)
    settings.kv_unified = True
    settings.swa_full = True  # a cache the size of the window cannot reuse a shared cell
    settings.embeddings = False
    return settings


class _Batch:
    """A `llama_batch` over NumPy arrays, which are filled at once and need no freeing."""

    def __init__(self, size: int) -> None:
        self._entries = np.zeros((3, size), np.int32)
        self._wanted = np.zeros(size, np.int8)
        tokens, positions, sequences = self._entries
        self._arrays: dict[str, NDArray[Any]] = {
            "token": tokens,
            "pos": positions,
            "n_seq_id": np.ones(size, np.int32),
            "seq_id": sequences.ctypes.data + sequences.itemsize * np.arange(size, dtype=np.uintp),
            "logits": self._wanted,
        }
        self._batch = cpp.llama_batch()
        for name, array in self._arrays.items():
            setattr(self._batch, name, array.ctypes.data_as(type(getattr(self._batch, name))))

    def fill(self, entries: NDArray[Any], outputs: int) -> Any:
        count = self._batch.n_tokens = entries.shape[1]
        self._entries[:, :count] = entries
        self._wanted[:count] = np.arange(count) >= count - outputs
        return self._batch
